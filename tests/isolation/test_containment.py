"""Component code that misbehaves harms its own flow and nothing else."""

import pytest

from tests.harness.celery_fixtures import *  # noqa: F403
from tests.harness.servers import ended
from tests.support.builder import codes, flow, node, running

LIMITS = {"concurrency": 1, "component_timeout_seconds": 3, "job_timeout_seconds": 6}
FAULTS = {
    "hang": ("while True: pass", "failed", "component-timeout"),
    "exit": ("import os; os._exit(0)", "failed", "component-crashed"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "failed", "component-crashed"),
    "memory hog": ("hoard = [bytes(2**26) for _ in range(64)]", "failed", "component-crashed"),
    "endless flood": ("while True: print('x' * 9999)", "failed", "component-timeout"),
    "flood": ("print('x' * 50_000_000)", "assembled", "component-noisy"),
    "patch": ("Component.set_event_manager = lambda *_: None", "assembled", "component-patched-runtime"),
    "sys.exit": ("import sys; sys.exit(1)", "failed", "component-crashed"),
}


@pytest.fixture
def worker_settings():
    return LIMITS


def unnoticed(module, name, value):
    """A patch that the child's check for leftovers does not see."""
    return f"import {module}; vars({module}).update({name}={value!r})"


def with_culprit(statements):
    return flow([node("Fine-1"), node("Culprit-1", code=running(statements))])


@pytest.mark.parametrize("worker_settings", [LIMITS | {"whole": True, "child_memory_bytes": 2**29}])
def test_each_fault_names_its_vertex_and_the_next_job_is_served(celery_setup, client):
    for name, (statements, status, code) in FAULTS.items():
        event = ended(client, with_culprit(statements))
        assert event.status == status, name
        assert (code, "Culprit-1") in [(found.code, found.vertex_id) for found in event.diagnostics], name
        assert (client.get(event.flow_hash) is None) == (status == "failed"), name
        following = ended(client, flow([node("Next-1", name)]))
        assert (following.status, following.diagnostics) == ("assembled", []), name
    assert "xxxx" not in celery_setup.worker.logs()


def test_many_slow_components_meet_the_jobs_limit(client):
    event = ended(client, flow([node(f"Slow-{n}", code=running("import time; time.sleep(1)")) for n in range(10)]))
    assert codes(event) == ["component-timeout"]
    assert "FLOW_ASSEMBLER_JOB_TIMEOUT_SECONDS" in event.diagnostics[0].hint


def test_confirming_a_fault_counts_against_the_same_limit(client):
    ended(client, flow([node("Uses-1")]))
    slow = [node(f"Slow-{n}", code=running("import time; time.sleep(2); 1 / 0")) for n in range(2)]
    event = ended(client, flow(slow))
    assert (event.status, codes(event)) == ("failed", ["component-timeout"])
    assert "FLOW_ASSEMBLER_JOB_TIMEOUT_SECONDS" in event.diagnostics[0].hint


def test_what_one_flow_leaves_behind_is_not_blamed_on_the_next(slot):
    assert slot.run(unnoticed("textwrap", "fill", None)).diagnostics == []
    assert slot.run("import textwrap; textwrap.fill('')").status == "assembled"
    assert slot.replaced == ["confirm"]


def test_a_fault_that_a_fresh_child_has_confirmed_costs_no_other(slot):
    slot.run("pass")
    assert [codes(slot.run("1 / 0")) for _ in range(3)] == [["component-error"]] * 3
    assert slot.replaced == ["confirm"]


def test_a_missing_module_is_confirmed_once_whatever_else_fails_beside_it(slot):
    slot.run("pass")
    lacking = [node(f"Lacks-{n}", code=running(f"import absent_{n}")) for n in range(2)]
    assert [len(codes(slot.assemble(flow(each)))) for each in (lacking, lacking[:1], lacking[1:])] == [2, 1, 1]
    assert slot.replaced == ["confirm"]


def test_a_fault_that_needs_its_neighbours_leftover_is_not_taken_for_confirmed(slot):
    leaves, fails = running(unnoticed("textwrap", "fill", None)), running("import textwrap; textwrap.fill('')")
    assert codes(slot.assemble(flow([node("Leaves-1", code=leaves), node("Fails-1", code=fails)]))) == [
        "component-error"
    ]
    assert slot.assemble(flow([node("Fails-1", code=fails)])).status == "assembled"


def test_what_a_bad_value_leaves_behind_is_not_blamed_on_a_good_one(slot):
    code = running("""
        def __init__(self, **given):
            super().__init__(**given)
            from mimetypes import suffix_map as shared
            shared[given["_parameters"]["text"]] = ""
            assert "bad" not in shared
    """)
    ends = [slot.assemble(flow([node("Mine-1", text, code=code)])).status for text in ("good", "bad", "other")]
    assert ends == ["assembled", "rejected", "assembled"]


def test_a_tenant_never_gets_a_child_that_ran_anothers_code(client):
    ended(client, with_culprit(unnoticed("sys", "left_behind", "A")), "a")
    looking = """
        import sys
        outputs = [Output(name="out", method="join")]
        inputs = [MessageTextInput(name=getattr(sys, "left_behind", "nothing"))]
    """
    for name in "ab":  # As saves, since a run request may go to the spare process.
        ended(client, with_culprit(looking), name)
    seen = [client.assemble(with_culprit(looking), tenant=name).graph.vertex("Culprit-1") for name in "ab"]
    assert [vertex.component.inputs for vertex in seen] == [["A"], ["nothing"]]


@pytest.mark.parametrize("worker_settings", [{"whole": True}])
def test_a_child_is_not_told_where_redis_is(client, server):
    looking = f"import os, sys; assert '{server.port}' not in str([os.environ, sys.argv])"
    assert ended(client, with_culprit(looking)).status == "assembled"
