"""Revisions, superseded saves, single flight and the order of the queues."""

from flow_assembler.store import removal
from flow_assembler.store.redis.connections import Connection
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import chain, codes, running


def test_latest_never_goes_back_and_a_tie_goes_to_the_later(client, tenant):
    high = ended(client, chain(1), tenant, flow_id="f", revision=2**62 + 1)
    ended(client, chain(2), tenant, flow_id="f", revision=2**62, reason="run")
    assert client.latest("f", tenant=tenant) == high
    tie = ended(client, chain(3), tenant, flow_id="f", revision=2**62 + 1)
    assert client.latest("f", tenant=tenant) == tie


def test_the_default_revision_rises(client, tenant):
    first, second = (ended(client, chain(), tenant, flow_id="f") for _ in range(2))
    assert 10**15 < first.revision < second.revision


def test_a_queued_save_with_a_newer_one_behind_it_is_superseded(server, start_worker):
    client = server.client()
    run = client.submit(chain(1), flow_id="f", reason="run")
    saves = [client.submit(chain(length), flow_id="f") for length in (2, 3, 4)]
    other = client.submit(chain(5), flow_id="f", tenant="other")
    start_worker()
    assert [client.wait(job).status for job in (run, *saves)] == ["assembled", "superseded", "superseded", "assembled"]
    assert client.wait(other, tenant="other").status == "assembled"
    assert {event.job_id for event in server.events()} == {run, saves[-1], other}
    assert client.latest("f").job_id == saves[-1]


def test_many_jobs_for_one_hash_cause_one_assembly_and_hold_no_slot(served, client, tenant, gate):
    jobs = [client.submit(chain(1, code=running(gate.statements)), tenant=tenant) for _ in range(10)]
    gate.wait_for(1)
    assert ended(client, chain(), tenant).status == "assembled"
    gate.open()
    assert sorted(client.wait(job, 60, tenant=tenant).cached for job in jobs) == [False] + [True] * 9
    assert gate.runs == 1
    assert len(served.events()) == 11


def test_jobs_that_waited_for_a_failure_share_it(client, tenant, gate):
    crashing = chain(1, code=running(gate.statements + "os._exit(3)"))
    jobs = [client.submit(crashing, tenant=tenant) for _ in range(5)]
    gate.wait_for(1)
    ended(client, chain(), tenant)  # By now the others are parked.
    gate.open()
    assert [codes(client.wait(job, 60, tenant=tenant)) for job in jobs] == [["component-crashed"]] * 5
    assert gate.runs <= 2  # A fault in a used child is confirmed in a fresh one.


def test_runs_go_before_saves_and_saves_before_warm_ups(server, start_worker):
    client = server.client()
    jobs = [client.submit(chain(1, reason), reason=reason) for reason in ("warmup", "save", "run")]
    start_worker(concurrency=1)
    client.wait(jobs[0])
    assert [event.reason for event in server.events()] == ["run", "save", "warmup"]


def test_warm_up_is_not_starved_by_a_stream_of_saves(server, start_worker):
    client = server.client()
    slow = running("import time; time.sleep(0.1)")
    warmup = client.submit(chain(), reason="warmup")
    saves = [client.submit(chain(1, str(number), code=slow)) for number in range(30)]
    start_worker(concurrency=1)
    for job in (warmup, *saves):
        client.wait(job)
    # Its turn comes after 10 saves and 2 s, which is 20 of these at the most.
    assert 10 <= [event.job_id for event in server.events()].index(warmup) <= 22


def test_background_work_leaves_a_slot_for_run_requests(client, tenant, gate):
    held = [chain(1, text, code=running(gate.statements)) for text in "abc"]
    jobs = [client.submit(saved, reason="warmup", tenant=tenant) for saved in held]
    gate.wait_for(1)
    assert client.assemble(chain(), timeout=20, tenant=tenant).status == "assembled"
    assert gate.runs == 1
    gate.open()
    assert {client.wait(job, 60, tenant=tenant).status for job in jobs} == {"assembled"}


def test_a_large_flow_waits_for_a_worker_that_serves_its_queue(server, start_worker):
    client = server.client()
    start_worker(queues="run,save,warmup")
    large = client.submit(chain(100))
    client.wait(client.submit(chain(99, "small")))
    assert server.redis.llen("flow-assembler:queue:large") == 1
    dedicated = start_worker(queues="large")
    assert client.wait(large).instantiated == 100
    dedicated.teardown()
    assert [record["job_id"] for record in dedicated.records("job_ended")] == [large]


def test_a_dropped_flow_is_not_brought_back_by_its_open_jobs(server, start_worker):
    client = server.client()
    jobs = [client.submit(chain(), flow_id="f", reason=reason) for reason in ("save", "warmup", "run")]
    client.submit(chain(), flow_id="made again")
    for flow_id in ("f", "made again"):
        Connection(client.settings).run(removal.drop_flow(client.settings, flow_id, None))
    again = client.submit(chain(), flow_id="made again", revision=1)
    start_worker()
    assert [client.wait(job).status for job in (*jobs, again)] == ["superseded", "superseded", "assembled", "assembled"]
    assert client.latest("f") is None
    assert client.latest("made again").job_id == again
    eventually(lambda: not server.leaked_keys())
