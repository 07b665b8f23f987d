"""What a worker may still do with a job that it has lost, and what a failure may replace."""

from flow_assembler.store.jobs import work


def test_a_worker_that_lost_its_lease_cannot_fail_the_job(stage):
    job_id = stage.client.submit(b"{}", flow_id="f")
    lost = stage.claim()
    stage.redis.zadd(f"{stage.prefix}:leases", {lost.ref: 0})
    stage.connection.run(work.sweep(stage.settings))
    stage.end("failed", lost)
    again = stage.claim()
    stage.end("failed", lost)
    good = stage.end("assembled", again)
    assert stage.client.wait(job_id, 0) == stage.client.latest("f") == good
    assert stage.keys("results:failed") == []


def test_a_failure_replaces_no_verdict_on_the_same_revision(stage):
    good = stage.ended(flow_id="f", revision=1)
    stage.ended("failed", flow_id="f", revision=1)
    assert stage.client.latest("f") == good
    assert stage.ended("failed", flow_id="f", revision=2) == stage.client.latest("f")
