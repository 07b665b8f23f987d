"""What the plugin must not do to Langflow's requests, or to one user for another's sake."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil

from tests.harness.model_server import starter_with_model
from tests.harness.processes import eventually
from tests.support.builder import CODE, chain, edge, field, flow, node, running

FULL_TENANT = """
from flow_assembler import RedisFullError
from flow_assembler.store.jobs import producing
real = producing.submit

def submit(settings, payload, tenant, **options):
    if tenant == {tenant!r}:
        raise RedisFullError("This tenant's share is full.")
    return real(settings, payload, tenant, **options)

patch(producing, "submit", submit)
"""


def fresh():
    return chain(1, code=CODE + f"# {uuid.uuid4()}")


def test_our_threads_neither_parse_nor_import_nor_swap_the_warnings_filters(langflow, author, hazards):
    flow_ids = [
        author.create(each | {"name": uuid.uuid4().hex}) for each in (fresh(), starter_with_model("Simple Agent"))
    ]
    for flow_id in flow_ids:
        author.verdict(flow_id)
    with langflow.configured(custom_component_admin_only=True):
        nodes = [
            node("Own-a", code=CODE + f"# {uuid.uuid4()}", fields={"more": field("[1]", "code")}),
            node("Own-b"),
        ]
        flow_ids.append(
            author.create(flow(nodes, [edge("Own-a", "Own-b"), edge("Own-b", "Own-a"), edge("Own-a", "Gone-a")]))
        )
        assert "unknown-vertex" in {found["code"] for found in author.verdict(flow_ids[-1])["diagnostics"]}
        for path in ("", *(f"flows/{flow_id}/page" for flow_id in flow_ids)):
            author.http.get(f"flow-assembler/{path}").raise_for_status()
    author.call("DELETE", "flows/", flow_ids)
    assert hazards.read_text() == ""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_refused_flows_are_checked_by_a_new_process_once_the_last_has_died(langflow, author):
    def faults():
        flow_id = author.create(flow([node("Own-a")], [edge("Own-a", "Gone-a")], name=uuid.uuid4().hex))
        found = {each["code"] for each in author.verdict(flow_id)["diagnostics"]}
        author.call("DELETE", f"flows/{flow_id}")
        return found

    with langflow.configured(custom_component_admin_only=True):
        before = faults()
        (checker,) = (each for each in langflow.family() if "flow_assembler.langflow.checker" in each.cmdline())
        checker.kill()
        eventually(lambda: has_ended(checker))
        assert faults() == before >= {"custom-code-forbidden", "unknown-vertex"}


@contextmanager
def hung(server):
    server.kill("SIGSTOP")
    try:
        yield
    finally:
        server.kill("SIGCONT")


def test_polls_that_wait_for_a_hung_redis_hold_none_of_langflows_threads(langflow_redis, author):
    counting = running("""
        def join(self) -> Message:
            import sys, threading, traceback
            names = {each.ident: each.name[:14] for each in threading.enumerate()}
            waiting = {
                names.get(thread)
                for thread, top in sys._current_frames().items()
                if "Judge.verdicts" in [frame.f_code.co_qualname for frame, _ in traceback.walk_stack(top)]
            }
            return Message(text=f"waiting in {sorted(waiting)}")
    """)
    flow_id = author.create(chain(1, code=counting))
    author.verdict(flow_id)
    path = f"flow-assembler/flows/{flow_id}"

    def run():
        return author.run(flow_id, {"output_type": "debug"}).text

    assert "waiting in []" in run()
    with hung(langflow_redis), ThreadPoolExecutor(12) as clients:
        polls = [clients.submit(author.http.get, path) for _ in range(12)]
        assert "waiting in ['flow-assembler']" in eventually(
            lambda: "waiting in []" not in (text := run()) and text, 10
        )
        assert {poll.result().status_code for poll in polls} == {503}
        # Redis's timeout is 4 s, so a poll that waited for it would miss this one.
        assert author.http.get(path, timeout=3.5).status_code == 503
    assert eventually(lambda: author.http.get(path).is_success)


def test_a_tenant_whose_share_is_full_does_not_end_a_pass(langflow, langflow_redis, author, admin, latest):
    older = admin.create(fresh())
    admin.verdict(older)
    newer = author.create(fresh())
    author.verdict(newer)
    redis = langflow_redis.redis
    eventually(lambda: not redis.keys("*:job:*") and not redis.keys("*:leader"))
    with langflow.patched(FULL_TENANT.format(tenant=author.id)):
        redis.flushall()
        eventually(lambda: latest(admin, older), 30)
        assert not latest(author, newer)
        eventually(lambda: not redis.keys("*:leader"))
        (checked,) = redis.keys("*:checked")
        assert redis.ttl(checked) <= 60
    redis.delete(checked)
    assert author.verdict(newer)["status"] == "assembled"
