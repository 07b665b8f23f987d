"""Nodes that the tests of several inspections are made of."""

import textwrap

import pytest

from flow_assembler.runtime.releases import installed_release
from tests.support.builder import CODE, field, node, output
from tests.support.installed import component_index, shipped_node

JOINED = 'Message(text=" ".join(word for word in [*(self.parts or []), self.text] if word))'

substituting = pytest.mark.skipif(
    not installed_release().substitutes_outdated_code, reason="This lfx refuses outdated code, and replaces none."
)


def coded(body="return Message(text=self.text)", *, before="", inputs=""):
    """The usual source with another body for `join`, more top-level statements, or more inputs."""
    code = CODE.replace(f"        return {JOINED}", textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8))
    code = code.replace("is_list=True)]", f"is_list=True), {inputs}]") if inputs else code
    return code.replace("\n\n\nclass", f"\n{textwrap.dedent(before).strip()}\n\nclass") if before else code


def taking(id, declared, name, saved):
    """A component with one more input, which says what that input holds."""
    code = coded(f"return Message(text=repr(self.{name}))", before="import lfx.io as io", inputs=f"io.{declared}")
    return node(id, code=code, fields={name: saved})


def prompt(template, *, double=False, **variables):
    saved = shipped_node("Prompt-1", "Prompt Template", template=template, use_double_brackets=double)
    saved["data"]["node"]["template"] |= {
        name: field(value, input_types=["Message"]) for name, value in variables.items()
    }
    return saved


def tool(*tags, code=CODE, **options):
    """The usual component in tool mode, with an action saved for each tag."""
    actions = [{"name": tag, "description": "Joins.", "tags": [tag], "status": True} for tag in tags]
    return node(
        "Search-1",
        code=code.replace('name="text"', 'name="text", tool_mode=True'),
        fields={"tools_metadata": field(actions, "tools")} | options.pop("fields", {}),
        outputs=[output("component_as_tool", ["Tool"], "to_toolkit")],
        **options,
    )


def outdated(id, type, **values):
    """A shipped component as another release would have saved it."""
    return shipped_node(id, type, code=component_index()[type]["template"]["code"]["value"] + "\n", **values)


def part_of(saved):
    return saved["data"]["node"]
