"""The sandbox as the worker, `check` and `status` show it."""

import subprocess
import sys

import pytest

from tests.harness.commands import call, lines, write
from tests.harness.processes import PROGRAM, environment, eventually
from tests.harness.servers import ended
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


def test_check_confines_component_code(tmp_path):
    path = write(tmp_path / "flow.json", chain(1, code=running(f"open({str(tmp_path / 'flow.json')!r})")))
    done = call("check", path, sandbox="on")
    assert (done.returncode, "sandbox-denied" in done.stdout) == (1, True)


def test_status_warns_of_custom_code_with_the_sandbox_off(served):
    assert "FLOW_ASSEMBLER_SANDBOX=on" in call("status", redis_url=served.url).stdout


@pytest.mark.long
def test_a_worker_keeps_code_from_its_redis_and_status_does_not_warn(server, start_worker):
    start_worker(whole=True, sandbox="on")
    with server.client() as client:
        reaching = chain(1, code=running(f"import redis; redis.Redis('127.0.0.1', {server.port}, retry=None).ping()"))
        assert codes(ended(client, reaching)) == ["sandbox-denied"]
        assert ended(client, chain()).status == "assembled"
    start_worker(allow_custom_components=False)
    eventually(lambda: len(lines(call("status", "--json", redis_url=server.url))[0]["workers"]) == 2)
    assert "SANDBOX" not in call("status", redis_url=server.url).stdout


@pytest.mark.long
@pytest.mark.parametrize("command", [["worker"], ["check", "flow.json"]])
def test_a_command_that_cannot_confine_refuses_and_names_the_feature(command, server, tmp_path):
    write(tmp_path / "flow.json", chain())
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_LANDLOCK, PROGRAM, *command],
        cwd=tmp_path,
        env=environment(sandbox="on", redis_url=server.url),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "no Landlock" in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
