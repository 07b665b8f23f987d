import pytest

from flow_assembler.catalog.components import load_catalog
from flow_assembler.inspections.code import read_source
from flow_assembler.model.source import Source
from flow_assembler.runtime.loading.classes import _LFX_GLOBALS
from flow_assembler.runtime.loading.imports import default_names
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings
from tests.inspections.proof import judged
from tests.support.builder import CODE, codes, edge, field, group, node, output, running
from tests.support.samples import coded, taking
from tests.support.shortcuts import built, structure

GUARDED = "try:\n    import tabnanny\nexcept ImportError:\n    tabnanny = None"


def mine(*arguments, **options):
    return [node("Mine-1", "hi", code=coded(*arguments, **options))]


def line_of(text, nodes):
    lines = nodes[0]["data"]["node"]["template"]["code"]["value"].splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    "body",
    [
        "return Message(text=tabnanny.__name__)",
        "if absent(self.text):\n    pass",
        "words = [word for word in absent]",
        "def inner():\n    absent = 1\nreturn absent",
        "\n".join([*(f"self.a{number} = 1" for number in range(300)), "return absent"]),
    ],
    ids=["module", "condition", "comprehension", "local of another function", "many names"],
)
def test_a_name_that_is_defined_nowhere(body):
    nodes = mine(body)
    (found,), ran = judged(nodes, warns=["undefined-name"], fails=True)
    name = "tabnanny" if "tabnanny" in body else "absent"
    assert f"name '{name}' is not defined" in ran.error
    use = body.splitlines()[-1 if "\nreturn" in body else 0]
    assert (repr(name) in found.message, found.line) == (True, line_of(use, nodes))


@pytest.mark.parametrize(
    "body",
    [
        "return Message(text=self.text or absent)",
        "if self.text:\n    return Message(text='early')\nreturn absent",
        "try:\n    absent()\nexcept Exception:\n    return Message(text='caught')",
    ],
)
def test_an_undefined_name_that_a_run_may_not_reach_leaves_the_flow_runnable(body):
    judged(mine(body), warns=["undefined-name"])


def test_an_undefined_name_in_an_output_that_nothing_uses_leaves_the_flow_runnable():
    code = running("def other(self) -> Message:\n    return absent")
    nodes = [node("Mine-1", code=code, outputs=[output(), output("other", method="other")]), node("Next-1")]
    judged(nodes, [edge("Mine-1", "Next-1")], warns=["undefined-name"])
    judged(nodes, [edge("Mine-1", "Next-1", out="other")], warns=["undefined-name"], fails=True)


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("return Message(text=str([Data, IntInput, logger, ast, __name__]))", ""),
        ("value: Absent = self.text\nreturn Message(text=value)", "def helper(a: Absent) -> Absent: ..."),
        ("prepare()\nreturn Message(text=LATE)", "def prepare():\n    global LATE\n    LATE = 'x'"),
        ("return Message(text=A + B + C)", "A, B = 'a', (C := 'c')"),
        ("try:\n    unicode\nexcept NameError:\n    return Message(text='3')", ""),
        ("return Message(text=str(Data))", "try:\n    from lfx.schema import Data\nexcept ImportError:\n    pass"),
        ("return Message(text='x')", "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import absent"),
        ("return Message(text='x')", "'A note.'\nprint(1)\nif __name__ == '__main__':\n    main()"),
    ],
)
def test_sound_code_gets_no_warning(body, before):
    judged(mine(body, before=before))


def test_the_names_in_scope_are_those_that_lfx_gives():
    given = {name for name in [*_LFX_GLOBALS, *default_names()] if not name.startswith("__")}
    leaked = {name for name, value in _LFX_GLOBALS.items() if type(value) is type(pytest)}
    counted = load_catalog(Settings()).names_in_scope
    assert given - leaked <= counted <= given


def test_a_name_that_only_a_skipped_statement_defines():
    nodes = mine("return Message(text=tabnanny.__name__)", before=GUARDED)
    (skipped, undefined), _ = judged(nodes, warns=["statement-skipped", "undefined-name"], fails=True)
    assert (skipped.line, undefined.line) == (line_of("try:", nodes), line_of("__name__", nodes))
    assert f"`try` block at line {skipped.line}" in undefined.message


def test_a_module_that_another_component_imports_may_be_in_scope():
    nodes = [node("First-1", code="import pyclbr\n" + CODE), *mine("return Message(text=pyclbr.__name__)")]
    judged(nodes, warns=["undefined-name"])


@pytest.mark.parametrize(
    "statement", ["WORDS.append(1)", "WORDS += [1]", "for n in [1]:\n    WORDS.append(n)", "if True:\n    WORDS = [1]"]
)
def test_a_top_level_statement_that_lfx_skips(statement):
    nodes = mine("return Message(text=str(WORDS))", before=f"WORDS = []\n{statement}")
    (found,), ran = judged(nodes, warns=["statement-skipped"])
    assert (found.line, ran.says("Mine-1")) == (line_of(statement.splitlines()[0], nodes), "[]")


@pytest.mark.parametrize(
    "code",
    [
        CODE.replace("Component", "CustomComponent"),
        CODE.replace("import Component", "import CustomComponent as Component"),
    ],
)
def test_a_class_with_outputs_and_the_old_base(code):
    (found,), _ = judged([node("Mine-1", code=code)], warns=["wrong-base-class"], fails=True)
    assert "`Component`" in found.hint


def test_the_old_base_fails_even_with_the_build_method_that_it_was_made_for():
    code = "from lfx.custom import CustomComponent\nclass Old(CustomComponent):\n    def build(self, **_): return 'x'\n"
    saved = node("Mine-1", code=code, fields={"_type": "CustomComponent"}, base_classes=["Message"])
    judged([saved], warns=["wrong-base-class"], fails=True)


def test_the_old_base_beside_the_right_one_gets_no_warning():
    code = CODE.replace("import Component", "import Component, CustomComponent")
    judged([node("Mine-1", code=code.replace("(Component)", "(Component, CustomComponent)"))])


FIRST = coded("return Message(text='first')").replace("Words", "First")


@pytest.mark.parametrize(
    "second",
    [running("name = 'Mine'"), running("display_name = 'Mine'"), CODE.replace("Words(Component)", "Words(First)")],
    ids=["name", "display name", "subclass"],
)
def test_of_two_classes_lfx_takes_the_first(second):
    (found,), ran = judged([node("Mine-1", "second", code=FIRST + second)], warns=["other-class-taken"])
    assert ("'First'" in found.message, ran.says("Mine-1")) == (True, "first")


@pytest.mark.parametrize(
    "options", [{"type": "Words"}, {"type": "CustomComponent", "metadata": {"component_class_name": "Words"}}]
)
def test_a_node_that_names_the_second_class_gets_it_where_lfx_goes_by_the_name(options):
    by_name = installed_release().chooses_class_by_type
    nodes = [node("Mine-1", "second", code=FIRST + CODE, **options)]
    _, ran = judged(nodes, warns=[] if by_name else ["other-class-taken"])
    assert ran.says("Mine-1") == ("second" if by_name else "first")


def test_a_second_class_that_nothing_points_to_gets_no_warning():
    judged([node("First-1", code=FIRST + CODE)])
    judged([node("Mine-1", code=FIRST + CODE)])


@pytest.mark.parametrize("name", ["name", "description", "icon"])
def test_an_input_that_a_class_attribute_shadows(name):
    (found,), ran = judged(
        [taking("Mine-1", f"StrInput(name={name!r})", name, field("books"))], warns=["input-shadowed"]
    )
    assert (found.field, "books" in ran.says("Mine-1")) == (name, False)


def test_an_input_that_an_instance_attribute_shadows():
    judged([taking("Mine-1", "StrInput(name='status')", "status", field("open"))], warns=["input-shadowed"], fails=True)


def test_code_that_gets_around_a_shadowing_attribute_gets_no_warning():
    code = coded("return Message(text=self._attributes['name'] + str(self.name))", inputs="StrInput(name='name')")
    assert judged([node("Mine-1", code=code, fields={"name": field("books")})])[1].says("Mine-1") == "booksNone"


def test_an_output_whose_method_is_gone_stops_a_run_that_uses_it():
    nodes = [node("Mine-1", outputs=[output(), output("old", method="gone")]), node("Next-1")]
    judged(nodes, [edge("Mine-1", "Next-1")], warns=["stale-output"])
    judged(nodes, [edge("Mine-1", "Next-1", out="old")], warns=["stale-output"], fails=True)


def test_code_is_inspected_inside_groups_and_without_running_it():
    outcome = structure([group("Outer-g", [group("Inner-g", mine("return absent", before="open('x')"))])])
    assert (codes(outcome), outcome.runnable) == (["statement-skipped", "undefined-name"], False)


def test_a_name_that_stops_the_construction_is_reported_once():
    assert codes(built([node("Mine-1", code=running("size = absent"))])) == ["component-error"]


def test_a_source_is_read_once():
    catalog = load_catalog(Settings())
    assert read_source(Source.of(CODE), catalog) is read_source(Source.of(CODE), catalog)
