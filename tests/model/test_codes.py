import pytest

from flow_assembler.flows.files import read_flows
from flow_assembler.model.codes import CODES
from tests.client.test_codes import CAUSES as CLIENT_CAUSES
from tests.dry_run.test_codes import CAUSES as DRY_RUN_CAUSES
from tests.fixes.test_files import UNWRITABLE
from tests.harness.processes import ROOT
from tests.isolation.test_codes import CAUSES as CHILD_CAUSES
from tests.langflow.judged import CODES as PLUGIN_CODES
from tests.model.examples import EXAMPLES
from tests.support.builder import codes, edge, field, node
from tests.support.samples import substituting
from tests.support.shortcuts import built
from tests.tasks.test_codes import CAUSES as WORKER_CAUSES
from tests.worker.cli.test_estate import IN_FILES

MESSAGES = (ROOT / "tests" / "model" / "messages.txt").read_text()
UNREADABLE = {"unreadable-file": "absent.json"}
PAIR = [node("a"), node("b")]
# Notes that come with a code.
ACCOMPANIED = {
    "replaced-code-misfits": ["component-updated"],
    "component-migrated": ["component-not-installed"],
    "knowledge-base-not-chosen": ["component-legacy"],
}
MARKS = dict.fromkeys(["component-updated", "replaced-code-misfits"], substituting)


def test_every_code_has_a_test_that_emits_it():
    """Each of these tables is the input of a test, which brings every entry about and looks for its code."""
    tables = (EXAMPLES, UNREADABLE, CLIENT_CAUSES, WORKER_CAUSES, CHILD_CAUSES, DRY_RUN_CAUSES, PLUGIN_CODES)
    assert {code for table in (*tables, UNWRITABLE, IN_FILES) for code in table} == set(CODES)


@pytest.mark.parametrize("code", [pytest.param(code, marks=MARKS.get(code, ())) for code in EXAMPLES])
def test_a_code_is_emitted_alone_with_its_severity_and_a_hint(code):
    outcome = EXAMPLES[code]()
    (found,) = (each for each in outcome.diagnostics if each.code == code)
    assert [each.code for each in outcome.diagnostics if each is not found] == ACCOMPANIED.get(code, [])
    assert (found.code, found.severity) == (code, CODES[code].severity)
    assert found.message.endswith(".")
    assert found.hint or found.severity == "note"
    assert f"{found.severity}[{code}]: {found.message}" in MESSAGES
    status = "failed" if CODES[code].no_verdict else "rejected" if found.severity == "error" else "assembled"
    assert (outcome.status, outcome.graph is not None) == (status, status == "assembled")


@pytest.mark.parametrize(("code", "name"), UNREADABLE.items())
def test_a_code_of_reading_is_emitted(tmp_path, code, name):
    assert [found.fault.code for found in read_flows([tmp_path / name])] == [code]


def test_independent_faults_are_reported_in_one_pass():
    nodes = [*PAIR, node("c", fields={"x": field("", "nonsense")}), {"id": "d"}]
    outcome = built(nodes, [edge("a", "b", takes=["Tool"]), edge("gone", "c")])
    assert sorted(codes(outcome)) == ["invalid-field-type", "invalid-handles", "malformed-node", "unknown-vertex"]


@pytest.mark.parametrize("faulty", [edge("a", "c", gives=["Tool"]), edge("gone", "c"), {"source": "a", "target": "c"}])
def test_an_input_whose_edge_is_at_fault_is_not_also_reported_missing(faulty):
    needy = node("c", fields={"text": field(required=True, input_types=["Message"])})
    outcome = built([node("a"), needy], [faulty])
    assert (len(codes(outcome, "error")), codes(outcome, "warning")) == (1, [])
