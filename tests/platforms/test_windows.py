"""The client, the plugin and the commands, with our code seeing Windows. The worker that serves them is on Linux."""

import ntpath
import sys
from types import SimpleNamespace

import pytest

from tests.harness import commands
from tests.harness.langflow import Langflow
from tests.harness.processes import BIN, ROOT
from tests.support.builder import chain
from worker.cli.checking import baseline, gate

FLOW = ROOT / "examples/flows/greeting.json"

# One interpreter runs them all, since each would spend most of its time on imports.
_COMMANDS = """
import json, sys
from flow_assembler.__main__ import main

def run(*arguments):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
"""


@pytest.fixture
def on_windows(simulate):
    def on_windows(program, **settings):
        simulate("win32")
        done = commands.run("-c", _COMMANDS + program, FLOW, program=sys.executable, **settings)
        assert done.returncode == 0, done.stderr
        return done

    return on_windows


def test_the_clients_and_the_commands_work_with_a_worker_elsewhere(served, tenant, on_windows):
    program = f"""
import asyncio, pathlib
from flow_assembler import *

flow, tenant = sys.argv[1], {tenant!r}
saved = pathlib.Path(flow).read_bytes()
with Client() as client:
    assert client.wait(client.submit(saved, tenant=tenant, flow_id="a"), 120, tenant=tenant).status == "assembled"
    assert [each.flow_id for each in client.flows(tenant=tenant)] == ["a"]
assert asyncio.run(AsyncClient().assemble(saved, tenant=tenant)).cached
assert assemble(saved, instantiate=False).status == "assembled"
for format in ("text", "github", "sarif"):
    assert run("check", flow, "--no-instantiate", "--format", format) == 0
for arguments in (["assemble", flow], ["warm", flow], ["show", "a"], ["flows"], ["results"], ["dead-letters"]):
    assert run(*arguments, "--tenant", tenant) == 0, arguments
assert run("status") == run("flows", flow) == run("drop", "tenant", tenant) == 0

from worker.cli.app import _SUMMARIES
assert all(run(name, "--help") == 0 for name in _SUMMARIES)
assert not [name for name in sys.modules if name.startswith("flow_assembler.isolation")]
"""
    assert "assembled" in on_windows(program, redis_url=served.url).stdout


def test_what_cannot_work_says_what_it_needs(on_windows):
    program = """
flow = sys.argv[1]
assert run("worker") == run("check", flow) == run("status") == run("assemble", flow) == 2
"""
    worker, check, *private = on_windows(program).stderr.splitlines()
    assert worker.startswith("error[unsupported-platform]: The worker needs Linux, macOS or WSL.")
    assert "--no-instantiate" in check
    assert ["Set FLOW_ASSEMBLER_REDIS_URL" in line for line in private] == [True, True]


def test_celery_says_so_too(simulate):
    simulate("win32")
    done = commands.run("-A", "worker", "worker", program=BIN / "celery")
    assert (done.returncode, "The worker needs Linux, macOS or WSL." in done.stderr) == (2, True)


def test_exclusions_take_backslashes_and_other_drives(monkeypatch):
    for module in (baseline, gate):
        monkeypatch.setattr(module, "os", SimpleNamespace(path=ntpath, sep="\\"))
    excludes = gate.Gate(exclude=[".\\flows\\old", "*.draft.json"]).excludes
    assert excludes("flows\\old\\a.json")
    assert excludes("D:\\flows\\a.draft.json")
    assert not excludes("flows\\new\\a.json")
    assert not excludes("D:\\flows\\a.json")


@pytest.mark.long
def test_the_plugin_gives_a_verdict_and_builds_a_run(served, simulate, tmp_path):
    simulate("win32")
    with Langflow(tmp_path, served.url) as langflow:
        admin = langflow.admin
        flow_id = admin.create(chain(2) | {"name": "On Windows"})
        assert admin.verdict(flow_id)["status"] == "assembled"
        assert admin.run(flow_id, {"output_type": "any"}).is_success
        assert "On Windows" in admin.http.get("flow-assembler/").text
        assert "on win32" not in langflow.logs()
