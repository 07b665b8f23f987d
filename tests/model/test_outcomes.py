import json

import pytest

from flow_assembler import Event, Outcome
from flow_assembler.model.diagnostics import diagnose
from worker.cli.output.verdicts import verdict

MAY_RUN = diagnose("stale-output", "It may go wrong.")
WILL_FAIL = diagnose("stale-output", "It will go wrong.", stops_run=True)
OLD_EVENT = {"job_id": "j", "flow_hash": None, "environment": "e", "flow_id": None, "revision": 1, "tenant": "t"}
OLD_EVENT |= {"reason": "run", "cached": False, "diagnostics": [], "timings": {}}


@pytest.mark.parametrize("status", ["assembled", "rejected", "failed", "superseded"])
def test_a_record_stored_without_runnable_takes_it_from_its_status(status):
    event = Event.from_json(json.dumps(OLD_EVENT | {"status": status}))
    assert (event.runnable, event.name) == (status == "assembled", None)
    assert Outcome.from_json(json.dumps({"status": status})).runnable == (status == "assembled")


def test_only_a_warning_that_stops_the_run_clears_runnable():
    assert Outcome.from_diagnostics([MAY_RUN]).runnable
    outcome = Outcome.from_json(Outcome.from_diagnostics([MAY_RUN, WILL_FAIL]).to_json())
    assert (outcome.status, outcome.runnable) == ("assembled", False)


def test_an_event_hands_its_name_and_runnable_to_its_outcome():
    outcome = Event(**OLD_EVENT, status="assembled", name="Mine", runnable=False).to_outcome()
    assert (outcome.name, outcome.runnable) == ("Mine", False)


def test_text_output_says_that_a_flow_cannot_run_and_why_first():
    assert [str(line) for line in verdict("a.json", Outcome.from_diagnostics([MAY_RUN, WILL_FAIL]))] == [
        "assembled a.json, but cannot run  (no dry run, 2 warnings)",
        "  warning[stale-output] stops the run: It will go wrong.",
        "  warning[stale-output]: It may go wrong.",
    ]
