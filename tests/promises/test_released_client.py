"""Workers are upgraded first, so a release's producers and schedulers must work with today's workers."""

from tests.promises.releases import run_program


def test_a_released_producer_and_scheduler_work_with_todays_worker(released_tree, served, tenant):
    seen = run_program(released_tree, "use_client", tenant, redis_url=served.url)
    assembled = ["assembled", "assembled", True]
    assert seen["produced"] == {
        "broken": ["rejected", "rejected", True],
        "greeting": assembled,
        "group": assembled,
        "loop": assembled,
    }
    assert seen["scheduled"] == {
        "broken": ["no-matched-type", "unknown-vertex"],
        "greeting": ["HELLO, WORLD"],
        "group": ["HELLO, WORLD!!!"],
        "loop": ["128"],
    }
    assert len(served.events()) == 4  # So each `assemble` was answered by the entry, and not by another job.
    lasting = [key for kind in ("latest", "entry", "source") for key in served.redis.keys(f"*:{tenant}:{kind}:*")]
    assert {served.redis.ttl(key) for key in lasting} == {-1}  # Its reads have made nothing evictable.


def test_a_released_client_reads_jobs_that_were_superseded_or_cancelled_with_no_worker(released_tree, server):
    with server.client() as client:
        jobs = [client.submit(b"{}", flow_id="f", tenant="t") for _ in range(2)]
        client.cancel(jobs[1], tenant="t")
    cancelled = ["failed", "job-cancelled"]
    seen = run_program(released_tree, "read_ended", "t", *jobs, redis_url=server.url)
    assert seen == {"waited": [["superseded"], cancelled], "streamed": [cancelled]}
