"""The main job, from an installation that has no development package, run in a folder of the user's."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from tests.harness import commands
from tests.harness.processes import BIN, ROOT
from tests.support.installed import starter_flows

pytestmark = pytest.mark.long

UV = BIN / "uv"
PACKAGES = Path(sysconfig.get_path("purelib"))
ORIGIN_FILES = ("direct_url.json", "uv_cache.json", "uv_build.json", "RECORD")
USERS_MODULE = "raise SystemExit('the user\\'s own module was imported')\n"
LACKING = """
import gc, json, os, pathlib
gc.disable()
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
print(json.dumps([path.name for path in pathlib.Path().glob("*.json") if is_lacking(path)]), flush=True)
os._exit(0)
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
    for line in re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


def install(offer, sources, clean):
    into = ("--python", clean / "bin/python")
    call(UV, "pip", "uninstall", *into, "flow-assembler")
    call(UV, "pip", "install", *into, "--constraint", sources / "constraints.txt", offer)


def packages_in(clean):
    return clean / PACKAGES.relative_to(sys.prefix)


def lend_bytecode(clean):
    """Saves compiling lfx again. Python uses a compiled file only if its source has the same size and date."""
    for source in packages_in(clean).rglob("*.py"):
        compiled = Path(cache_from_source(source))
        ours = PACKAGES / compiled.relative_to(packages_in(clean))
        if ours.exists():
            compiled.parent.mkdir(exist_ok=True)
            shutil.copyfile(ours, compiled)


def contents(clean):
    """Each package's version, and the hash of each file of ours but those that say where it was installed from."""
    installed = {each.name: each for each in distributions(path=[str(packages_in(clean))])}
    files = [each for each in installed["flow-assembler"].files if each.name not in ORIGIN_FILES]
    hashes = {str(each): hashlib.sha256(each.read_binary()).hexdigest() for each in files}
    return {name: each.version for name, each in installed.items()} | hashes


@pytest.fixture(scope="module")
def clean(sources, tmp_path_factory):
    """A new virtual environment, with our wheel."""
    folder = tmp_path_factory.mktemp("clean")
    call(UV, "venv", "--python", sys.executable, folder)
    call(UV, "build", "--wheel", "--python", sys.executable, cwd=sources)
    install(next(sources.glob("dist/*.whl")), sources, folder)
    lend_bytecode(folder)
    yield folder
    shutil.rmtree(folder)


def run_in(clean, program, *arguments, **options):
    env = {"PATH": f"{clean / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    return commands.lines(commands.run(*arguments, program=clean / "bin" / program, env=env, **options))


def test_the_starter_flows_are_assembled_then_cached(clean, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    for name in ("tasks.py", "worker.py"):
        (folder / name).write_text(USERS_MODULE)
    (folder / "flows").mkdir()
    for name, payload in starter_flows().items():
        (folder / "flows" / f"{name}.json").write_bytes(payload)

    def run(*arguments):
        return run_in(clean, "flow-assembler", *arguments, "--json", cwd=folder, state_dir="st")

    first, second, events = run("assemble", "flows"), run("assemble", "flows"), run("results")
    graphs = [line["graph"] for line in first if line["status"] == "assembled"]
    assert graphs
    assert all(vertex["component"] for graph in graphs for vertex in graph["vertices"])
    # This installation lacks some flows' packages. Its own lfx says which flows those are.
    (lacking,) = run_in(clean, "python", "-c", LACKING, cwd=folder / "flows")
    errors = {Path(line["origin"]).name: codes_of_errors(line) for line in first if line["status"] != "assembled"}
    assert errors == {name: {"missing-package"} for name in lacking}
    count = len(starter_flows())
    assert [line["cached"] for line in first + second] == [False] * count + [True] * count
    assert sorted((event["cached"], event["instantiated"] > 0) for event in events)[count:] == [(True, False)] * count


def test_an_install_from_git_has_the_same_packages_and_files(sources, clean, tmp_path):
    from_the_wheel = contents(clean)
    assert {"lfx", "flow_assembler/store/lua/submit.lua", "../../../bin/flow-assembler"} <= from_the_wheel.keys()
    for step in ("init", "add --all", "-c user.name=test -c user.email=test@localhost commit --message=test"):
        call("git", *step.split(), cwd=sources)
    install(f"git+file://{sources}", sources, clean)
    assert contents(clean) == from_the_wheel
    arguments = "check", "--json", "--no-instantiate", sources / "examples/flows/group.json"
    assert [line["status"] for line in run_in(clean, "flow-assembler", *arguments, cwd=tmp_path)] == ["assembled"]
