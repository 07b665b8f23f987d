"""The codes that only a worker can give."""

from flow_assembler.model.codes import CODES
from tests.support.builder import chain, codes, running

# A constructor's statements, and a command that changes the job in Redis before a worker sees it.
CAUSES = {
    "component-timeout": ("import time; time.sleep(60)", "PING"),
    "component-noisy": ("print('x' * 5_000_000)", "PING"),
    "component-patched-runtime": ("Component.set_event_manager = lambda *_: None", "PING"),
    "attempts-exhausted": ("pass", "HSET flow-assembler:tenant:default:job:{} attempts 3"),
    "internal-error": ("pass", "DEL flow-assembler:tenant:default:payload:{}"),
}


def test_each_is_emitted_alone_with_its_status_and_a_hint(server, start_worker):
    client, jobs = server.client(), {}
    for code, (statements, command) in CAUSES.items():
        jobs[code] = client.submit(chain(1, code=running(statements)))
        server.redis.execute_command(*command.format(jobs[code]).split())
    start_worker(component_timeout_seconds=3)

    for code, job in jobs.items():
        event = client.wait(job, 60)
        assert (codes(event), event.status) == ([code], "failed" if CODES[code].no_verdict else "assembled")
        assert event.diagnostics[0].hint
