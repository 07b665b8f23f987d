"""The sandbox as the worker, `check` and `status` show it."""

import subprocess
import sys

import pytest

from tests.harness import preloaded
from tests.harness.commands import call, lines, write
from tests.harness.processes import PROGRAM, environment, eventually
from tests.harness.servers import Worker, ended
from tests.support.builder import chain, codes, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")

# Runs a program to which the kernel answers as one without Landlock does.
WITHOUT_LANDLOCK = """
import errno, os, sys, seccompy
rules = seccompy.Filter()
rules.errno("landlock_create_ruleset", errno.ENOSYS)
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def harmful(tmp_path):
    """A flow whose constructor deletes a file, which must still be there after the test."""
    (own := tmp_path / "own.txt").touch()
    yield write(tmp_path / "flow.json", chain(1, code=running(f"import os; os.remove({str(own)!r})")))
    assert own.exists()


@pytest.mark.parametrize("command", [["check"], ["show", "--instantiate"]])
def test_a_command_confines_component_code_by_default(command, harmful):
    done = call(*command, harmful)
    assert (done.returncode, "not-constructed" in done.stdout) == (0, True)


def test_a_worker_confines_component_code_by_default(client, tenant, harmful, served):
    assert codes(ended(client, harmful.read_bytes(), tenant)) == ["not-constructed"]
    assert "SANDBOX" not in call("status", redis_url=served.url).stdout


def test_status_warns_of_custom_code_with_the_sandbox_off(server, start_worker):
    start_worker()
    eventually(lambda: "The sandbox is off" in call("status", redis_url=server.url).stdout)


def without_landlock(*arguments, **settings):
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, PROGRAM, *arguments]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=120)


def test_where_the_kernel_has_no_sandbox_check_says_so_once_and_runs_no_custom_code(harmful):
    done = without_landlock("check", harmful, harmful)
    assert (done.returncode, "not-constructed" in done.stdout) == (0, True)
    assert done.stderr.count("There is no sandbox here") == 1


@pytest.mark.long
def test_assemble_works_where_the_kernel_has_no_sandbox(harmful, tmp_path):
    done = without_landlock("assemble", harmful, state_dir=tmp_path)
    assert (done.returncode, "there is no sandbox" in " ".join(done.stdout.split())) == (0, True), done.stderr


@pytest.mark.parametrize("precompile", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_worker_whose_children_cannot_be_confined_says_so_once_and_stops(precompile, server, tmp_path):
    (tmp_path / "eager.py").write_text(
        "import os, threading\nos.register_at_fork(after_in_child=lambda: threading.Timer(60, int).start())"
    )
    worker = Worker(tmp_path, server.url, preload_modules="eager", precompile=precompile)
    worker.env["PYTHONPATH"] = preloaded.python_path_with(tmp_path)
    try:
        assert worker.launch().process.wait(120) == 3
    finally:
        worker.teardown()
    (record,) = worker.records("worker_refused")
    assert "cannot be confined. A library has started a thread" in record["message"]


@pytest.mark.long
def test_a_worker_keeps_code_from_its_redis_and_status_does_not_warn(server, start_worker):
    start_worker(whole=True)
    with server.client() as client:
        reaching = chain(1, code=running(f"import redis; redis.Redis('127.0.0.1', {server.port}, retry=None).ping()"))
        assert codes(ended(client, reaching)) == ["not-constructed"]
        assert ended(client, chain()).status == "assembled"
    start_worker(allow_custom_components=False)
    eventually(lambda: len(lines(call("status", "--json", redis_url=server.url))[0]["workers"]) == 2)
    assert "SANDBOX" not in call("status", redis_url=server.url).stdout


@pytest.mark.long
@pytest.mark.parametrize("command", [["worker"], ["check", "flow.json"]])
def test_a_command_that_cannot_confine_refuses_and_names_the_feature(command, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "flow.json", chain())
    done = without_landlock(*command, sandbox="on", redis_url=server.url)
    assert (done.returncode, "no Landlock" in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
