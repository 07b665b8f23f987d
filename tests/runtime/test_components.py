import sys
import types

import pytest

from flow_assembler.assembly import assemble
from tests.support.builder import CODE, FIRST_FREE_LINE, chain, codes, edge, field, node, output, running
from tests.support.shortcuts import built

RECORDING = running("""
    import seen
    def __init__(self, **options):
        super().__init__(**options)
        self.seen.items.append(options["_parameters"])
""")


@pytest.fixture
def seen(monkeypatch):
    """A list that component code reaches as `seen.items`."""
    module = types.ModuleType("seen")
    module.items = []
    monkeypatch.setitem(sys.modules, "seen", module)
    return module.items


def fault_of(code, **options):
    (found,) = built([node("Mine-1", code=code, **options)]).diagnostics
    return found


def test_a_chain_assembles_with_every_component_constructed():
    outcome = assemble(chain(3))
    assert (outcome.status, outcome.diagnostics, outcome.cached) == ("assembled", [], False)
    shown = {"class_name": "Words", "inputs": ["text", "parts"], "outputs": [("out", "join", ["Message"])]}
    for vertex in outcome.graph.vertices:
        outputs = [(each.name, each.method, each.types) for each in vertex.component.outputs]
        assert vertex.component.model_dump() | {"outputs": outputs} == shown


def test_without_instantiation_no_code_runs(seen):
    assert assemble(chain(1, code=RECORDING), instantiate=False).graph.vertices[0].component is None
    assert seen == []


def test_no_code_runs_after_an_error_in_the_structure(seen):
    assert codes(built([node("Mine-1", code=RECORDING)], [edge("Mine-1", "Gone-1")])) == ["unknown-vertex"]
    assert seen == []


def test_a_constructor_gets_files_resolved_and_values_converted(seen):
    fields = {
        "doc": field("", "file", file_path="flow-1/a.txt"),
        "docs": field("", "file", file_path=["flow-1/b.txt"], list=True),
        "kit": field([{"name": "search"}], "tools"),
        "literal": field("{1: {2}}", "code"),
        "limit": field("inf", "float"),
    }
    assert codes(built([node("Mine-1", code=RECORDING, fields=fields)], storage_root="/uploads")) == []
    (params,) = seen
    assert (params["doc"], params["docs"]) == ("/uploads/flow-1/a.txt", ["/uploads/flow-1/b.txt"])
    assert params["kit"].to_dict("records") == [{"name": "search"}]
    assert (params["literal"], params["limit"]) == ({1: {2}}, float("inf"))


def test_a_constructor_that_changes_its_parameters_leaves_the_graph_alone():
    code = running("""
        def __init__(self, **options):
            options["_parameters"]["rows"].append({"added": 1})
            super().__init__(**options)
    """)
    graph = built([node("Mine-1", code=code, fields={"rows": field([{"a": 1}], "table")})]).graph
    assert graph.vertices[0].params["rows"].value == [{"a": 1}]
    assert b"added" not in graph.vertices[0].to_json()


def test_each_vertex_gets_a_fresh_class_in_fresh_globals(seen):
    code = "import seen\nCALLS = []\n" + running("""
        calls = []
        def __init__(self, **options):
            super().__init__(**options)
            CALLS.append(1)
            self.calls.append(1)
            seen.items.append((type(self), len(CALLS), len(self.calls)))
    """)
    for _ in range(2):
        assemble(chain(2, code=code))
    assert len({built_class for built_class, *_ in seen}) == 4
    assert [counts for _, *counts in seen] == [[1, 1]] * 4


def test_top_level_statements_other_than_definitions_are_not_run(seen):
    assert codes(built([node("Mine-1", code=f"import seen\nseen.items.append(1)\n{CODE}\nraise ValueError")])) == []
    assert seen == []


@pytest.mark.parametrize(
    "code",
    [
        CODE.replace("from lfx.", "from langflow."),
        CODE.replace("from lfx.custom import Component\n", "from lfx.custom import Component\nEMPTY = Data()\n"),
    ],
    ids=["langflow's module names", "default imports"],
)
def test_source_loads_as_it_does_in_lfx(code):
    assert built([node("Mine-1", code=code)]).graph.vertices[0].component.class_name == "Words"


def test_a_syntax_error_gives_its_line():
    found = fault_of(running("def broken(:"))
    assert (found.code, found.field, found.line) == ("component-error", "code", FIRST_FREE_LINE)
    assert f"line {FIRST_FREE_LINE}" in found.message


def test_an_exception_gives_the_line_in_the_components_own_code():
    code = running("""
        def __init__(self, **options):
            import json
            json.loads("{")
    """)
    found = fault_of(code, display_name="Parser")
    assert (found.code, found.line) == ("component-error", FIRST_FREE_LINE + 2)
    assert found.message.startswith("'Parser' (Mine-1) raised JSONDecodeError")


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("\nimport absent_package\n" + CODE, 2),
        ("from absent_package.part import name\n" + CODE, 1),
        (running("import absent_package"), FIRST_FREE_LINE),
        (running("try: import absent_package\nexcept ImportError: raise ImportError('See docs')"), FIRST_FREE_LINE + 1),
    ],
)
def test_a_missing_package_is_named_in_the_hint(code, line):
    found = fault_of(code)
    assert (found.code, found.line) == ("missing-package", line)
    assert "Install 'absent-package'" in found.hint


@pytest.mark.parametrize("statement", ["from json import absent", "import json.absent", "from lfx.absent import name"])
def test_an_import_that_no_package_could_supply_is_an_error_in_the_code(statement):
    found = fault_of(f"{statement}\n{CODE}")
    assert (found.code, found.line) == ("component-error", 1)


def test_source_without_a_component_class_says_so():
    assert "no component class" in fault_of("class Plain: ...").message


@pytest.mark.parametrize("code", ["", None, []])
def test_a_node_without_code_is_rejected(code):
    assert fault_of(code).code == "missing-code"


@pytest.mark.parametrize(
    "statements",
    [
        "raise MemoryError",
        "raise ValueError('wrapped') from MemoryError()",
        "raise ExceptionGroup('many', [MemoryError()])",
        "raise ExceptionGroup('many', [ValueError(), MemoryError()])",
        "try: raise MemoryError\nexcept MemoryError: raise ValueError from KeyError()",
        "raise SystemExit(1)",
    ],
)
def test_running_out_of_memory_or_exiting_is_no_verdict_on_the_flow(statements):
    outcome = built([node("Mine-1", code=running(statements))])
    assert (outcome.status, codes(outcome)) == ("failed", ["component-crashed"])


def test_a_saved_output_whose_method_is_gone_warns():
    outcome = built([node("Mine-1", outputs=[output(method="joined")])])
    assert (outcome.status, codes(outcome)) == ("assembled", ["stale-output"])
    assert "'join'" in outcome.diagnostics[0].hint


def test_every_broken_component_is_reported():
    outcome = built([node("a", code="("), node("b"), node("c", code="import absent_package\n" + CODE)])
    assert [(each.vertex_id, each.code) for each in outcome.diagnostics] == [
        ("a", "component-error"),
        ("c", "missing-package"),
    ]
    assert outcome.graph is None
