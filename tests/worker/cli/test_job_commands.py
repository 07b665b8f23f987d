"""`jobs`, `cancel` and `retry`, with a worker."""

import pytest

from tests.harness.commands import call, lines
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import chain, codes, field, running
from tests.worker.monitoring.test_monitoring import metrics

SECRET = "zq7-Kx41vb9TTe0wPl5mmR2"
KEY = {"key": field(SECRET, password=True)}


def test_an_operator_finds_hanging_jobs_and_frees_their_slots(served, shared_worker, client, tenant, gate):
    failed_before = metrics(shared_worker)["jobs_total", "save", "failed"]
    flows = [chain(1, text, code=running(gate.statements), fields=KEY) for text in "abc"]
    jobs = [client.submit(flow, flow_id=f"\x1b[2J{n}", tenant=tenant) for n, flow in enumerate(flows)]
    gate.wait_for(2)
    listed = lines(call("jobs", "--json", redis_url=served.url))
    name = shared_worker.records("worker_ready")[0]["worker"]
    assert [(job["job_id"], job["tenant"], job["state"], job["worker"]) for job in listed] == [
        (jobs[0], tenant, "running", name),
        (jobs[1], tenant, "running", name),
        (jobs[2], tenant, "queued", None),
    ]
    table = call("jobs", "--tenant", tenant, redis_url=served.url).stdout
    assert all(word in table for word in (*jobs, name, "running for", "\\x1b[2J0"))
    assert SECRET not in table + str(listed)

    assert call("cancel", jobs[2], redis_url=served.url).stdout == f"Cancelled {jobs[2]}.\n"
    done = call("cancel", "--all", "--tenant", tenant, "--json", redis_url=served.url)
    assert lines(done) == [{"job_id": job, "tenant": tenant, "cancelled": True} for job in jobs[:2]]
    assert ended(client, chain(), tenant).status == "assembled"  # Although the gate never opens.
    assert [codes(client.wait(job, 0, tenant=tenant)) for job in jobs] == [["job-cancelled"]] * 3
    eventually(lambda: {record["job_id"] for record in shared_worker.records("job_abandoned")} >= set(jobs[:2]))
    assert (gate.runs, len(served.events())) == (2, 4)
    eventually(lambda: metrics(shared_worker)["jobs_total", "save", "failed"] >= failed_before + 3)


def test_a_failed_job_assembles_when_it_is_retried_after_its_cause_has_gone(served, client, tenant, tmp_path):
    code = running(f"import os\nif not os.path.exists({str(tmp_path / 'mended')!r}): os._exit(3)")
    failed = ended(client, chain(1, code=code, fields=KEY), tenant, flow_id="f").job_id
    shown = call("jobs", "--failed", "--tenant", tenant, redis_url=served.url).stdout
    assert ("failed: component-crashed" in shown, SECRET in shown) == (True, False)
    (tmp_path / "mended").touch()
    done = call("retry", "nothing", failed, "--json", redis_url=served.url)
    unknown, retried = lines(done)
    assert (done.returncode, unknown["error"]) == (1, "unknown-job")
    assert client.wait(retried["new_job_id"], 60, tenant=tenant).status == "assembled"
    assert client.latest("f", tenant=tenant).status == "assembled"


@pytest.mark.parametrize("arguments", [["cancel"], ["retry", "a", "--all"], ["jobs", "--failed", "--state", "queued"]])
def test_an_unclear_choice_of_jobs_is_refused(served, arguments):
    assert call(*arguments, redis_url=served.url).returncode == 2
