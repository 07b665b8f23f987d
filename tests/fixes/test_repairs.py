"""The small repairs, and those of edges."""

import pytest

from flow_assembler.fixes.braces import with_braces_doubled
from tests.dry_run.flows import chat, row
from tests.fixes.flows import answers, fields_of, texts, verdicts
from tests.support.builder import edge, field, node
from tests.support.samples import coded, prompt, taking


def code_of(saved):
    return fields_of(saved, "Mine-1")["code"]["value"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from langchain.pydantic_v1 import BaseModel", "from pydantic import BaseModel"),
        (
            "from langflow.components.inputs import TextInputComponent",
            "from lfx.components.input_output import TextInputComponent",
        ),
    ],
)
def test_an_import_follows_its_module_and_no_other_line_changes(fix, old, new):
    saved = chat(node("Mine-1", code=coded(before=f"{old}  # Mine.")))
    found, fixed = fix(saved)
    assert (verdicts(found), code_of(fixed)) == ((False, True), code_of(saved).replace(old, new))


def test_an_import_that_has_gone_nowhere_is_left_to_do(fix):
    saved = chat(node("Mine-1", code=coded(before="from langchain.agents import NeverThere")))
    found, fixed = fix(saved)
    assert (fixed and code_of(fixed)) in (None, code_of(saved))
    assert [(each.rule, each.vertex_id) for each in found.left_to_do] == [("component-error", "Mine-1")]


def test_a_module_that_the_code_only_borrows_is_imported_after_its_docstring(fix):
    code = '"""Mine."""\n' + coded("return Message(text=textwrap.shorten(self.text, 99))")
    found, fixed = fix(chat(node("Mine-1", code=code)))
    assert (verdicts(found), code_of(fixed).split("\n")[:2]) == ((False, True), ['"""Mine."""', "import textwrap"])
    assert answers(fixed) == ["hello"]


def test_json_in_a_prompt_is_kept_as_text(fix):
    found, fixed = fix(row(("name", prompt('Say {"to": {"name": "{name}"}}', name=""), "prompt")))
    assert (verdicts(found), answers(fixed, "Ada")) == ((False, True), ['Say {"to": {"name": "Ada"}}'])


@pytest.mark.parametrize("text", ["{name}", "{{kept}} {name}", "no braces"])
def test_a_sound_template_keeps_its_braces(text):
    assert with_braces_doubled(text, {"name"}) == text


def test_a_switch_that_says_false_is_switched_off(fix):
    mine = taking("Mine-1", "BoolInput(name='loud')", "loud", field("false", "bool"))
    found, fixed = fix(chat(mine), everything=True, reviewed=True)
    assert "Mine: loud is now off, as its text said" in texts(found.changes)
    assert answers(fixed) == ["False"]


def test_an_edge_to_a_deleted_component_is_dropped(fix):
    saved = chat(node("Mine-1"))
    saved["data"]["edges"].append(edge("Mine-1", "Gone-1"))
    found, fixed = fix(saved)
    assert (verdicts(found), len(fixed["data"]["edges"])) == ((False, True), 2)
    assert "Mine: an edge to a deleted component is removed" in texts(found.changes)


def test_an_edge_from_an_output_that_is_gone_takes_the_only_one_that_fits(fix):
    saved = chat(node("Mine-1"))
    saved["data"]["edges"][-1]["data"]["sourceHandle"]["name"] = "result"
    found, fixed = fix(saved)
    assert (verdicts(found), answers(fixed)) == ((False, True), ["hello"])


def test_an_edge_that_langflow_refuses_is_drawn_again(fix):
    saved = chat(node("Mine-1"))
    last = saved["data"]["edges"][-1]
    last |= last.pop("data")
    found, fixed = fix(saved)
    assert (verdicts(found), found.after.diagnostics, answers(fixed)) == ((False, True), [], ["hello"])


@pytest.mark.parametrize("data", [b"{", b"[]", b'{"nodes": [7, {"id": "a"}], "edges": [null, {"source": "a"}]}'])
def test_what_is_no_sound_flow_is_left_to_do(fix, data):
    found, fixed = fix(data)
    assert (fixed, found.after.status, bool(found.left_to_do)) == (None, "rejected", True)
