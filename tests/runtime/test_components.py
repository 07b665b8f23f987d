import sys
import types
from contextlib import closing
from typing import get_args

import pytest
from lfx.custom.annotation_validation import resolve_compiled_method_return_annotation

from flow_assembler.assembly import assemble, assemble_with
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.isolation.isolator import Isolator
from flow_assembler.model.source import Source
from flow_assembler.runtime.loading.classes import build_class
from flow_assembler.runtime.loading.copying import quick_copies
from flow_assembler.settings import Settings
from tests.harness.langflow import RELEASE
from tests.support.builder import CODE, FIRST_FREE_LINE, chain, codes, edge, field, group, node, output, running
from tests.support.installed import shipped_node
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


def test_no_code_runs_in_a_flow_that_the_policy_refuses(seen):
    outcome = built([node("Mine-1", code=RECORDING), node("Bad-1")], blocked_components=["Bad"])
    assert (codes(outcome), seen) == (["blocked-component"], [])


def test_faults_in_code_come_in_one_round_with_faults_in_the_structure():
    nodes = [
        node("Syntax-1", code="(", fields={"x": field([], "int")}),
        group("Box-g", [node("Import-1", code="import absent_package\n" + CODE)]),
        node("Stale-1", outputs=[output(method="gone")]),
        {"id": "Malformed-1"},
    ]
    outcome = built(nodes, [edge("Malformed-1", "Stale-1"), edge("Stale-1", "Syntax-1", takes=["Tool"])])
    assert outcome.graph is None
    assert sorted((each.vertex_id, each.code) for each in outcome.diagnostics) == [
        ("Import-1", "missing-package"),
        ("Malformed-1", "malformed-node"),
        ("Stale-1", "stale-output"),
        ("Syntax-1", "component-error"),
        ("Syntax-1", "invalid-field-value"),
        ("Syntax-1", "invalid-handles"),
    ]


def test_a_constructor_in_a_rejected_flow_gets_no_faulty_parameter(seen):
    nodes = [node("Mine-1", code=RECORDING, fields={"doc": field("", "file", file_path="../secret")}), node("Up-1")]
    assert codes(built(nodes, [edge("Up-1", "Mine-1")])) == ["unsafe-file-path"]
    assert [(sorted(params), params["text"].id) for params in seen] == [(["parts", "text"], "Up-1")]


def test_a_crash_does_not_take_the_verdict_from_a_flow_that_is_rejected_anyway():
    outcome = built([node("Mine-1", code=running("raise MemoryError"))], [edge("Mine-1", "Gone-1")])
    assert (outcome.status, codes(outcome)) == ("rejected", ["unknown-vertex"])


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
    outcome = built([node("Mine-1", code=f"import seen\nseen.items.append(1)\n{CODE}\nraise ValueError")])
    assert (codes(outcome), seen) == (["statement-skipped"], [])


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


def test_each_missing_import_is_named_once():
    imports = (
        "from absent_one import a, b\nimport json, absent_two\nfrom google.absent import c\nfrom json import gone\n"
    )
    found = built([node("Mine-1", code=imports + CODE)]).diagnostics
    assert [(each.code, each.line) for each in found] == [
        ("missing-package", 1),
        ("missing-package", 2),
        ("missing-package", 3),
        ("component-error", 4),
    ]
    assert ["'absent_one'" in found[0].message, "'absent-two'" in found[1].hint] == [True, True]


@pytest.mark.parametrize("module", ["langchain.pydantic_v1", "langchain_core.pydantic_v1", "pydantic.absent"])
def test_a_module_that_an_installed_package_lacks_is_no_package_to_install(module):
    found = fault_of(f"from {module} import BaseModel\n{CODE}")
    assert (found.code, found.line, repr(module) in found.message) == ("component-error", 1, True)
    assert "moved or removed" in found.hint
    assert "nstall" not in found.hint


def test_a_missing_name_points_to_the_update():
    assert "Update the component" in fault_of(f"from lfx.io import GoneInput\n{CODE}").hint
    old = shipped_node("Chat-1", "ChatInput")
    old["data"]["node"]["template"]["code"]["value"] += "\nfrom lfx.io import GoneInput"
    assert built([old]).diagnostics[0].hint.startswith("Its code is from another release")


@pytest.mark.long
def test_a_module_that_only_langflows_own_order_of_imports_loads_is_loaded(shared_fork_server):
    """In a child, since this process may have imported Langflow's routes already."""
    saved = chain(1, code=f"from langflow.api.v2.mcp import get_server\n{CODE}")
    settings = Settings(component_timeout_seconds=300, job_timeout_seconds=300)  # The routes are slow to import.
    with closing(Isolator(shared_fork_server.address, settings)) as isolator:
        outcome = assemble_with(saved, settings, lambda trial: isolator.construct(trial, "tenant", JobClock(settings)))
    assert (outcome.status, outcome.diagnostics) == ("assembled", [])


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


def test_return_types_follow_an_import_that_has_changed(monkeypatch):
    module = types.ModuleType("kinds")
    monkeypatch.setitem(sys.modules, "kinds", module)
    code = "from kinds import Kind\n" + running("def join(self) -> Kind: ...")
    for name in ("First", "First", "Second"):
        if getattr(module, "Kind", object).__name__ != name:
            module.Kind = type(name, (), {})
        (vertex,) = built([node("Mine-1", code=code)]).graph.vertices
        assert vertex.component.outputs[0].types == ["Message", name]


@pytest.mark.parametrize("annotation", ["Own", "'Own'", "list[Own]"])
def test_a_return_type_that_the_source_defines_is_each_classs_own(annotation):
    source = Source.of("class Own: ...\n" + running(f"def join(self) -> {annotation}: ..."))
    for _ in range(2):
        made = build_class(source, None)
        _, returned = resolve_compiled_method_return_annotation(made, "join")
        assert (get_args(returned) or [returned])[0] is made.join.__globals__["Own"]


def test_a_component_keeps_the_text_that_lfx_would_read():
    made = build_class(Source.of(CODE), None)
    with quick_copies():
        quick = made()
    assert quick._code == made()._code


@pytest.mark.parametrize("statement", ["from .connection import x", "from ..shared.connection import x"])
def test_a_relative_import_names_no_package_to_install(statement):
    (found,) = assemble(chain(1, code=f"{statement}\n{CODE}")).diagnostics
    assert (found.code, found.line, "no files beside it" in found.message) == ("component-error", 1, True)
    assert "Install" not in found.hint


@pytest.mark.skipif(RELEASE < (1, 13), reason="lfx replaces old storage components since 1.13")
def test_the_imports_of_a_source_that_lfx_replaces_are_not_needed(monkeypatch):
    from lfx.custom import legacy_storage_compat as compat

    old = f"import acme_vectors\n{CODE}\nformerly = 'MemoryBaseComponent'\n"
    known = {compat.source_fingerprint(old): ("lfx.components.input_output.text", "TextInputComponent")}
    monkeypatch.setattr(compat, "_known_sources", lambda: known)
    outcome = built([node("Old-1", code=old, outputs=[output("text", method="text_response")])])
    assert (outcome.runnable, outcome.uses.packages, outcome.references.items) == (True, [], [])
