"""The example programs, run as their docstrings say."""

import json
import sys

import pytest

from tests.harness import commands, preloaded
from tests.harness.processes import BIN, ROOT, LocalProcess, environment, eventually
from tests.harness.replicated import SERVICE, Sentinel
from tests.harness.servers import RedisServer, ended
from tests.support.builder import CODE, chain, edge, field, flow, node
from tests.support.chats import chat_input, ending_in_chat

EXAMPLES = ROOT / "examples"
WITH_LFX = preloaded.wanting(preloaded.LFX)


def test_the_group_scheduler_runs_only_what_someone_asked_for_and_prints_failures(served, client, tenant):
    for path in sorted(EXAMPLES.glob("flows/*.json")):
        ended(client, path.read_bytes(), tenant, flow_id=path.stem, reason="run")
    submit_for_each_reason(client, tenant)
    assert not client.assemble(chain(), flow_id="missed", tenant=tenant).cached
    done = commands.run_with_lfx(EXAMPLES / "scheduler.py", "--idle-exit", 1, redis_url=served.url)
    said = done.stdout.splitlines()
    assert sorted(line for line in said if line.startswith(("ran", "could not"))) == [
        "could not run 'broken': 'ValueError'",
        "ran 'greeting': {'Report-1': 'HELLO, WORLD'}",
        "ran 'group': {'Report-1': 'HELLO, WORLD!!!'}",
        "ran 'loop': {'Gate-1': '128'}",
        "ran 'run': {'Report-1': 'HELLO, WORLD'}",
    ]
    assert {line.split(": ")[1] for line in said if line.startswith("rejected 'broken'")} == {
        "no-matched-type",
        "unknown-vertex",
    }
    assert list(client.results("example-scheduler", claim_after=0, timeout=0.1)) == []


def submit_for_each_reason(client, tenant):
    for reason in ("run", "warmup", "save"):
        ended(client, (EXAMPLES / "flows/greeting.json").read_bytes(), tenant, flow_id=reason, reason=reason)


def reporting():
    """A flow whose output is what its run was given, or which fails as its `text` says."""
    code = (
        CODE
        + """
    def join(self) -> Message:
        if self.text == "exit":
            raise SystemExit(1)
        if self.text == "fail":
            raise ValueError("It broke.")
        given = [*self.parts, self.text, self.key, self.graph.session_id, self.user_id, self.flow_name]
        return Message(text="|".join(map(str, given)))
"""
    )
    report = node("Report-1", code=code, fields={"key": field("MY_KEY", load_from_db=True)})
    entering = edge("ChatInput-1", "Report-1", "parts", out="message")
    return ending_in_chat([chat_input(), report], [entering], "Report-1")


def assert_callers_are_answered(server, tenant, **options):
    """Each failure comes before the run that works, which shows that the scheduler has survived it."""

    def answer(saved, request):
        job_id = server.client().submit(saved, reason="run", request=request, tenant=tenant, **options)
        popped = server.redis.blpop(f"replies:{job_id}", 120)
        eventually(lambda: not server.redis.keys(f"*:request:{job_id}"))
        return json.loads(popped[1])["data"]

    assert "It broke" in answer(reporting(), {"tweaks": {"text": "fail"}})["error"]
    assert "tried to end the process" in answer(reporting(), {"tweaks": {"text": "exit"}})["error"]
    assert "JSON object" in answer(reporting(), "text")["error"]
    assert "Nowhere-1" in answer(flow([node("a")], [edge("a", "Nowhere-1")]), {})["error"]
    long = "x" * 50_000
    request = {"input_value": long, "tweaks": {"text": "b"}, "variables": {"MY_KEY": "c"}, "session_id": "d"}
    ((end,),) = (run["outputs"] for run in answer(reporting(), request)["result"]["outputs"])
    assert end["results"]["message"]["text"] == f"{long}|b|c|d|{tenant}|Test flow"


def assert_the_caller_prints_the_reply(program, url):
    arguments = EXAMPLES / "flows/greeting.json", '{"tweaks": {"Greet": {"text": "moon"}}}'
    (reply,) = commands.lines(commands.run(EXAMPLES / program, *arguments, program=sys.executable, redis_url=url))
    assert reply["data"]["result"]["outputs"][0]["outputs"][0]["outputs"]["message"]["message"] == "HELLO, MOON"


def test_the_group_scheduler_answers_its_callers(served, client, tenant, tmp_path):
    submit_for_each_reason(client, tenant)
    command = [sys.executable, EXAMPLES / "scheduler.py"]
    with LocalProcess(command, tmp_path, environment(redis_url=served.url) | WITH_LFX) as scheduler:
        assert_callers_are_answered(served, tenant)
        assert_the_caller_prints_the_reply("replies.py", served.url)
    said = scheduler.logs().splitlines()
    ran = {line.split("'")[1] for line in said if line.startswith("ran ")}
    assert ran & {"run", "warmup", "save"} == {"run"}
    assert {line.split(": ")[1] for line in said if line.startswith("could not run")} == {"'ValueError'", "'TypeError'"}


@pytest.fixture
def server(tmp_path_factory):
    """For `start_worker`: a Redis on a socket, and not its first database."""
    folder = tmp_path_factory.mktemp("socket")
    with RedisServer(folder, "--unixsocket", folder / "r.sock", url=f"unix://{folder}/r.sock?db=2") as server:
        yield server


@pytest.mark.long
def test_the_celery_scheduler_answers_its_callers_over_a_socket(server, start_worker, tenant, tmp_path):
    start_worker()
    command = [BIN / "celery", "--workdir", EXAMPLES, "-A", "celery_scheduler", "worker", "--queues", "scheduler"]
    with LocalProcess([*command, "--concurrency", 1], tmp_path, environment(redis_url=server.url) | WITH_LFX):
        assert_callers_are_answered(server, tenant, notify=("scheduler.on_event", "scheduler"))
        assert_the_caller_prints_the_reply("celery_scheduler.py", server.url)


@pytest.mark.long
def test_the_celery_scheduler_and_its_caller_find_redis_through_a_sentinel(server, start_worker, tmp_path):
    start_worker()
    command = [BIN / "celery", "--workdir", EXAMPLES, "-A", "celery_scheduler", "worker", "--queues", "scheduler"]
    with Sentinel(tmp_path / "sentinel", server, 1, 30_000, ["requirepass s3cret"]) as sentinel:
        url = f"redis+sentinel://127.0.0.1:{sentinel.port}/{SERVICE}/2?sentinel_password=s3cret"
        with LocalProcess([*command, "--concurrency", 1], tmp_path, environment(redis_url=url) | WITH_LFX):
            assert_the_caller_prints_the_reply("celery_scheduler.py", url)


def test_a_notify_queue_of_the_wrong_type_does_not_hold_the_job_back(served, shared_worker, client, tenant):
    served.redis.set("taken", "text")
    assert ended(client, chain(), tenant, notify=("task", "taken")).status == "assembled"
    eventually(lambda: shared_worker.records("notify_failed"))
