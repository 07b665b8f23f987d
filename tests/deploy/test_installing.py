"""The main job, from an installation that has no development package, run in a folder of the user's."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import commands
from tests.harness.processes import BIN, ROOT
from tests.support.installed import starter_flows

UV = BIN / "uv"
USERS_MODULE = "raise SystemExit('the user\\'s own module was imported')\n"
LACKING = """
import json, pathlib
from lfx.interface.initialize.loading import eval_custom_component_code

def is_lacking(path):
    templates = [node["data"]["node"].get("template", {}) for node in json.loads(path.read_bytes())["data"]["nodes"]]
    try:
        for code in {each["code"]["value"] for each in templates if "code" in each} - loaded:
            eval_custom_component_code(code)
            loaded.add(code)
    except (ImportError, ValueError):
        return True

loaded = set()
print(json.dumps([path.name for path in pathlib.Path().glob("*.json") if is_lacking(path)]))
"""


def codes_of_errors(line):
    return {found["code"] for found in line["diagnostics"] if found["severity"] == "error"}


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
    call(UV, "venv", "--python", sys.executable, folder)
    yield folder / "bin"
    shutil.rmtree(folder)


def as_a_wheel(sources):
    call(UV, "build", "--wheel", "--python", sys.executable, cwd=sources)
    return next(sources.glob("dist/*.whl"))


def from_git(sources):
    for step in ("init", "add --all", "-c user.name=test -c user.email=test@localhost commit --message=test"):
        call("git", *step.split(), cwd=sources)
    return f"git+file://{sources}"


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("offer", [as_a_wheel, from_git])
def test_the_starter_flows_are_assembled_then_cached(offer, sources, clean_bin, tmp_path_factory):
    folder, into = tmp_path_factory.mktemp("user"), ("--python", clean_bin / "python")
    call(UV, "pip", "uninstall", *into, "flow-assembler")
    call(UV, "pip", "install", *into, "--constraint", sources / "constraints.txt", offer(sources))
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
    assert graphs
    assert all(vertex["component"] for graph in graphs for vertex in graph["vertices"])
    # This installation lacks some flows' packages. Its own lfx says which flows those are.
    lacking = json.loads(commands.run("-c", LACKING, program=clean_bin / "python", cwd=folder / "flows").stdout)
    errors = {Path(line["origin"]).name: codes_of_errors(line) for line in first if line["status"] != "assembled"}
    assert errors == {name: {"missing-package"} for name in lacking}
    count = len(starter_flows())
    assert [line["cached"] for line in first + second] == [False] * count + [True] * count
    assert sorted((event["cached"], event["instantiated"] > 0) for event in events)[count:] == [(True, False)] * count
