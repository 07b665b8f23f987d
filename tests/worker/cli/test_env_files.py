"""`--env-file`, and the `.env` that Langflow would find."""

import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

from tests.harness.commands import call, lines, write
from tests.harness.processes import BIN, environment
from tests.support.builder import chain
from worker.cli.app import _SUMMARIES

FINDING = {"PYTHON_DOTENV_DISABLED": ""}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a flow of two components, and with a virtual environment that Langflow is installed in."""
    package = tmp_path / ".venv/site-packages/langflow"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    spec = ModuleSpec("langflow", None, origin=str(package / "__init__.py"))
    monkeypatch.setitem(sys.modules, "langflow", SimpleNamespace(__spec__=spec))
    write(tmp_path / "a.json", chain(2))
    return tmp_path


def codes(project, *arguments, **settings):
    done = call("check", "--no-instantiate", "--json", project / "a.json", *arguments, env=FINDING, **settings)
    return {found["code"] for found in lines(done)[0]["diagnostics"]}


@pytest.mark.parametrize("command", _SUMMARIES)
def test_every_command_takes_the_option(command):
    assert "--env-file FILE" in call(command, "--help").stdout


@pytest.mark.parametrize(
    "saved",
    [
        b"LANGFLOW_ALLOW_CUSTOM_COMPONENTS=false",
        b"\xef\xbb\xbfLANGFLOW_ALLOW_CUSTOM_COMPONENTS=false\r\nOTHER=1\r\n",
        b"# gr\xfc\xdfe\nexport LANGFLOW_ALLOW_CUSTOM_COMPONENTS = 'false'  # why\nBARE\n",
        'NO="false"\r\nLANGFLOW_ALLOW_CUSTOM_COMPONENTS="${NO}"\r\n'.encode("utf-16"),
    ],
)
def test_a_file_counts_however_it_was_saved(project, saved):
    (project / "named").write_bytes(saved)
    assert codes(project) == set()
    assert codes(project, "--env-file", project / "named") == {"custom-code-forbidden"}
    (project / ".env").write_bytes(saved)
    assert codes(project) == {"custom-code-forbidden"}


@pytest.mark.parametrize("name", ["absent", ".", "binary"])
def test_a_file_that_cannot_be_read_is_a_coded_error(project, name):
    (project / "binary").write_bytes(b"KEY=hunter2\0")
    done = call("status", "--env-file", name, cwd=project)
    assert (done.returncode, done.stderr.startswith("error[invalid-setting]")) == (2, True)
    assert (repr(name) in done.stderr, "hunter2" in done.stderr) == (True, False)


def test_the_named_file_beats_the_environment_which_beats_the_found_file(project):
    for name in (".env", "named"):
        (project / name).write_text("FLOW_ASSEMBLER_MAX_VERTICES=1")
    assert codes(project, max_vertices=2) == set()
    assert codes(project, "--env-file", project / "named", max_vertices=2) == {"limit-exceeded"}


def test_the_current_folders_file_is_not_read(project):
    (folder := project / "download").mkdir()
    (folder / ".env").write_text("FLOW_ASSEMBLER_MAX_VERTICES=1")
    assert codes(project, cwd=folder) == set()


def test_a_command_reaches_the_found_files_redis(project, served):
    (project / ".env").write_text(f"FLOW_ASSEMBLER_REDIS_URL={served.url}")
    assert lines(call("status", "--json", env=FINDING, state_dir=project / "state"))[0]["workers"]


def test_only_a_named_file_can_loosen_the_sandbox(project, monkeypatch):
    loosening = {"FLOW_ASSEMBLER_SANDBOX", "flow_assembler_sandbox", "LANGFLOW_COMPONENTS_PATH", "LD_PRELOAD"}
    (project / ".env").write_text("".join(f"{name}=off\n" for name in loosening))
    seen = []
    monkeypatch.setattr("worker.cli.commands.check.Gate", lambda **_: seen.append(dict(os.environ)) or sys.exit())
    assert "unless --env-file names it" in call("check", "a.json", env=FINDING).stderr
    call("check", "a.json", "--env-file", project / ".env", env=FINDING)
    assert [{name for name in loosening if each.get(name) == "off"} for each in seen] == [set(), loosening]


@pytest.mark.parametrize("command", [["flow-assembler", "worker"], ["celery", "-A", "worker", "worker"]])
def test_a_worker_finds_langflows_file(project, command, fresh_python):
    (project / ".env").write_text("FLOW_ASSEMBLER_CONCURRENCY=many")
    env = environment() | FINDING | {"PYTHONPATH": str(project / ".venv/site-packages")}
    done = subprocess.run([BIN / command[0], *command[1:]], env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "FLOW_ASSEMBLER_CONCURRENCY" in done.stderr) == (2, True)


def test_a_worker_says_that_it_uses_the_private_redis(tmp_path):
    command = [BIN / "flow-assembler", "worker", "--until-input-ends"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment(state_dir=tmp_path, precompile=False), **pipes) as worker:
        said = next(line for line in worker.stdout if b"private_redis" in line or b"worker_ready" in line)
        worker.communicate(timeout=60)
    assert "gets no job from Langflow" in said.decode()
