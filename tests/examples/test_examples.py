"""The example programs, run as their docstrings say."""

import sys

import pytest

from tests.harness import commands
from tests.harness.processes import BIN, ROOT, LocalProcess, environment, eventually
from tests.harness.servers import ended
from tests.support.builder import chain

EXAMPLES = ROOT / "examples"


def test_the_group_scheduler_runs_what_was_assembled_and_prints_failures(served, client, tenant):
    for path in sorted(EXAMPLES.glob("flows/*.json")):
        ended(client, path.read_bytes(), tenant, flow_id=path.stem)
    done = commands.run(EXAMPLES / "scheduler.py", "--idle-exit", 1, program=sys.executable, redis_url=served.url)
    said = done.stdout.splitlines()
    assert [line for line in said if line.startswith("ran")] == [
        "ran 'greeting': {'Report-1': 'HELLO, WORLD'}",
        "ran 'group': {'Report-1': 'HELLO, WORLD!!!'}",
        "ran 'loop': {'Gate-1': '128'}",
    ]
    assert {line.split(": ")[1] for line in said if line.startswith("rejected 'broken'")} == {
        "no-matched-type",
        "unknown-vertex",
    }
    assert list(client.results("example-scheduler", claim_after=0, timeout=0.1)) == []


@pytest.mark.parametrize(("flags", "expected"), [([], ["run", "save"]), (["--no-saves"], ["run"])])
def test_the_group_scheduler_runs_no_warm_up(served, client, tenant, flags, expected):
    for reason in ("run", "warmup", "save"):
        ended(client, (EXAMPLES / "flows/greeting.json").read_bytes(), tenant, flow_id=reason, reason=reason)
    program = EXAMPLES / "scheduler.py"
    done = commands.run(program, *flags, "--idle-exit", 1, program=sys.executable, redis_url=served.url)
    assert [line.split("'")[1] for line in done.stdout.splitlines() if line.startswith("ran")] == expected


def test_the_celery_scheduler_is_notified_on_its_own_queue(served, tmp_path):
    flows = [EXAMPLES / "flows" / f"{name}.json" for name in ("greeting", "broken")]
    done = commands.run(EXAMPLES / "celery_scheduler.py", *flows, program=sys.executable, redis_url=served.url)
    good, bad = done.stdout.split()
    command = [BIN / "celery", "-A", "celery_scheduler", "worker", "--queues", "scheduler"]
    env = environment(redis_url=served.url) | {"PYTHONPATH": str(EXAMPLES)}
    with LocalProcess(command, tmp_path, env) as scheduler:
        eventually(lambda: f"job {good}: start in this order: [['Greet-1'], ['Shout-1']" in scheduler.logs())
        eventually(lambda: f"job {bad}: rejected" in scheduler.logs())


def test_a_notify_queue_of_the_wrong_type_does_not_hold_the_job_back(served, shared_worker, client, tenant):
    served.redis.set("taken", "text")
    assert ended(client, chain(), tenant, notify=("task", "taken")).status == "assembled"
    eventually(lambda: shared_worker.records("notify_failed"))
