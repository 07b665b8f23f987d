"""The main job, from an installation that has no development package, run in a folder of the user's."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.harness import commands
from tests.harness.processes import ROOT
from tests.support.installed import starter_flows

USERS_MODULE = "raise SystemExit('the user\\'s own module was imported')\n"


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """No more than the Dockerfile copies."""
    folder = tmp_path_factory.mktemp("sources")
    for line in re.findall(r"^COPY (.+) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def clean_bin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    call(sys.executable, "-m", "venv", folder)
    yield folder / "bin"
    shutil.rmtree(folder)


def as_a_wheel(sources, pip):
    call(pip, "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=sources)
    return next(sources.glob("dist/*.whl"))


def from_git(sources, _pip):
    for step in ("init", "add --all", "-c user.name=test -c user.email=test@localhost commit --message=test"):
        call("git", *step.split(), cwd=sources)
    return f"git+file://{sources}"


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("offer", [as_a_wheel, from_git])
def test_the_starter_flows_are_assembled_then_cached(offer, sources, clean_bin, tmp_path_factory):
    pip, folder = clean_bin / "pip", tmp_path_factory.mktemp("user")
    call(pip, "uninstall", "--yes", "flow-assembler")
    call(pip, "install", "--constraint", sources / "constraints.txt", offer(sources, pip))
    for name in ("tasks.py", "worker.py"):
        (folder / name).write_text(USERS_MODULE)
    (folder / "flows").mkdir()
    for name, payload in starter_flows().items():
        (folder / "flows" / f"{name}.json").write_bytes(payload)

    def run(*arguments):
        env = {"PATH": f"{clean_bin}{os.pathsep}{os.environ['PATH']}"}
        program = clean_bin / "flow-assembler"
        return commands.lines(commands.run(*arguments, "--json", cwd=folder, program=program, env=env, state_dir="st"))

    first, second, events = run("assemble", "flows"), run("assemble", "flows"), run("results")
    graphs = [line["graph"] for line in first if line["status"] == "assembled"]
    assert len(graphs) == 24
    assert all(vertex["component"] for graph in graphs for vertex in graph["vertices"])
    errors = [{found["code"] for found in line["diagnostics"] if found["severity"] == "error"} for line in first]
    assert [each for each in errors if each] == [{"missing-package"}] * 3
    assert [line["cached"] for line in first + second] == [False] * 27 + [True] * 27
    assert sorted((event["cached"], event["instantiated"] > 0) for event in events)[27:] == [(True, False)] * 27
