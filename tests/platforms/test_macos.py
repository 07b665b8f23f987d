"""The worker and the commands with spawned pool processes, and without what only Linux has."""

import subprocess
import sys
import time

import httpx
import pytest

from tests.harness import commands
from tests.harness.processes import BIN, ROOT, eventually, is_gone
from tests.harness.servers import Worker, ended
from tests.support.builder import chain, running


def spawned(worker):
    return [each for each in worker.pool() if not is_gone(each) and "spawn_main" in " ".join(each.cmdline())]


def get(worker, path):
    return httpx.get(f"http://[::1]:{worker.port}{path}", trust_env=False)


def test_a_spawned_slot_ends_jobs_and_reports_to_its_worker(server, shared_fork_server, simulate, start_worker, gate):
    simulate("darwin")
    worker = start_worker(concurrency=1, queues="save", stall_seconds=2, http_host="::1")
    assert len(spawned(worker)) == 1
    client = server.client()
    job = client.submit(chain(1, code=running(gate.statements)))
    gate.wait_for(1)
    # The only slot is busy, so nothing polls the queues: it is the slot that shows the worker to be alive.
    time.sleep(3)
    eventually(lambda: get(worker, "/livez").is_success)
    gate.open()
    assert client.wait(job, 120).status == "assembled"
    eventually(lambda: 'jobs_total{reason="save",status="assembled"} 1.0' in get(worker, "/metrics").text)
    eventually(lambda: [record for record in worker.records("job_ended") if record["job_id"] == job])


@pytest.mark.long
def test_a_whole_worker_outlives_its_slots_and_children_and_leaves_nothing(server, simulate, tmp_path):
    simulate("darwin")
    # `python -m` puts the folder first on the path, in spawned processes too.
    command = (sys.executable, "-m", "flow_assembler", "worker")
    for name in ("tasks.py", "worker.py"):
        (tmp_path / name).write_text("raise SystemExit('This is the module of a user.')")
    client = server.client()
    with Worker(
        tmp_path, server.url, command=command, concurrency=1, queues="save", lease_seconds=3, sandbox="off"
    ) as worker:
        on_a_mac = "import os; assert os.environ['OBJC_DISABLE_INITIALIZE_FORK_SAFETY']"
        assert ended(client, chain(1, code=running(on_a_mac))).status == "assembled"
        (slot,) = spawned(worker)
        slot.kill()
        assert ended(client, chain(1, code=running("import os; os._exit(1)"))).status == "failed"
        assert ended(client, chain(1, "last")).status == "assembled"
        family = worker.family()
    assert worker.process.returncode == 0
    eventually(lambda: all(map(is_gone, family)))


@pytest.mark.long
def test_the_sandbox_says_that_it_needs_linux(simulate):
    simulate("darwin")
    done = commands.run("check", ROOT / "examples/flows/greeting.json", sandbox="on")
    assert (done.returncode, "the sandbox needs Linux" in done.stderr) == (2, True)


@pytest.mark.long
def test_assemble_needs_no_setup(simulate, tmp_path):
    simulate("darwin")
    done = commands.run("assemble", ROOT / "examples/flows/greeting.json", "--json", state_dir=tmp_path)
    assert [outcome["status"] for outcome in commands.lines(done)] == ["assembled"], done.stderr


@pytest.mark.long
def test_only_the_sandbox_uses_names_that_macos_lacks():
    command = [BIN / "mypy", "--platform", "darwin", "--cache-dir", ".mypy_cache/darwin"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "source files" in done.stdout, done.stdout + done.stderr
    missing = [line for line in done.stdout.splitlines() if line.endswith(("[attr-defined]", "[name-defined]"))]
    assert [line for line in missing if not line.startswith("flow_assembler/isolation/sandbox/")] == []
