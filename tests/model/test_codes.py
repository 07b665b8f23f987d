import pytest

from flow_assembler.assembly import assemble
from flow_assembler.flows.files import read_flows
from flow_assembler.model.codes import CODES
from tests.support.builder import CODE, codes, edge, field, group, node, output, running
from tests.support.installed import migration_table, shipped_node
from tests.support.shortcuts import built
from tests.tasks.test_codes import CAUSES as WORKER_CAUSES

PAIR = [node("a"), node("b")]


def with_field(saved):
    return built([node("a", fields={"x": saved})])


def bare_edge():
    saved = edge("a", "b")
    return {"source": "a", "target": "b"} | saved["data"]


CAUSES = {
    "invalid-json": lambda: assemble("{"),
    "not-a-flow": lambda: assemble({"data": None}),
    "limit-exceeded": lambda: built(PAIR, max_vertices=1),
    "malformed-node": lambda: built([{"id": "a"}]),
    "duplicate-node-id": lambda: built([node("a"), node("a")]),
    "malformed-edge": lambda: built(PAIR, [{"source": "a", "target": "b"}]),
    "edge-repaired": lambda: built(PAIR, [bare_edge()]),
    "group-proxy-broken": lambda: built([group("g", [node("a")]), node("b")], [edge("b", "g", proxy=("c", "text"))]),
    "group-output-guessed": lambda: built([group("g", PAIR), node("c")], [edge("g", "c")]),
    "component-migrated": lambda: built([node("a", type=migration_table()["entries"][0]["bare_class_name"])]),
    "component-name-ambiguous": lambda: built([node("a", type=migration_table()["ambiguous_bare_names"][0]["name"])]),
    "component-updated": lambda: built([shipped_node("a", "ChatInput", code=CODE)], allow_custom_components=False),
    "blocked-component": lambda: built(PAIR, blocked_components=["a"]),
    "custom-code-forbidden": lambda: built([node("a")], allow_custom_components=False),
    "unknown-vertex": lambda: built(PAIR, [edge("a", "c")]),
    "invalid-handles": lambda: built(PAIR, [edge("a", "b", gives=["Tool"])]),
    "no-matched-type": lambda: built(PAIR, [edge("a", "b", out="gone")]),
    "unknown-input": lambda: built(PAIR, [edge("a", "b", "gone")]),
    "input-type-mismatch": lambda: built([node("a"), node("b", fields={"text": field()})], [edge("a", "b")]),
    "input-overfilled": lambda: built([*PAIR, node("c")], [edge("a", "c"), edge("b", "c")]),
    "invalid-field-type": lambda: with_field(field("", "nonsense")),
    "invalid-field-value": lambda: with_field(field([], "int")),
    "unsafe-file-path": lambda: with_field(field("", "file", file_path="../a")),
    "unusual-file-path": lambda: with_field(field("", "file", file_path="a/b/c")),
    "required-input-missing": lambda: with_field(field(required=True)),
    "missing-code": lambda: built([node("a", code="")]),
    "missing-package": lambda: built([node("a", code="import absent_package\n" + CODE)]),
    "component-error": lambda: built([node("a", code="(")]),
    "stale-output": lambda: built([node("a", outputs=[output(method="gone")])]),
    "component-crashed": lambda: built([node("a", code=running("raise MemoryError"))]),
}


def test_every_code_has_a_test_that_emits_it():
    assert {*CAUSES, "unreadable-file", *WORKER_CAUSES} == set(CODES)


@pytest.mark.parametrize("code", CAUSES)
def test_a_code_is_emitted_alone_with_its_severity_and_a_hint(code):
    outcome = CAUSES[code]()
    (found,) = outcome.diagnostics
    assert (found.code, found.severity) == (code, CODES[code].severity)
    assert found.message.endswith(".")
    assert found.hint or found.severity == "note"
    status = "failed" if CODES[code].no_verdict else "rejected" if found.severity == "error" else "assembled"
    assert (outcome.status, outcome.graph is not None) == (status, status == "assembled")


def test_unreadable_file_is_emitted(tmp_path):
    assert [found.fault.code for found in read_flows([tmp_path / "absent.json"])] == ["unreadable-file"]


def test_independent_faults_are_reported_in_one_pass():
    nodes = [*PAIR, node("c", fields={"x": field("", "nonsense")}), {"id": "d"}]
    outcome = built(nodes, [edge("a", "b", takes=["Tool"]), edge("gone", "c")])
    assert sorted(codes(outcome)) == ["invalid-field-type", "invalid-handles", "malformed-node", "unknown-vertex"]


@pytest.mark.parametrize("faulty", [edge("a", "c", gives=["Tool"]), edge("gone", "c"), {"source": "a", "target": "c"}])
def test_an_input_whose_edge_is_at_fault_is_not_also_reported_missing(faulty):
    needy = node("c", fields={"text": field(required=True, input_types=["Message"])})
    outcome = built([node("a"), needy], [faulty])
    assert (len(codes(outcome, "error")), codes(outcome, "warning")) == (1, [])
