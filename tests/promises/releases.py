"""A release's code, taken from git, and what was recorded of it by `scripts/record_release.py`."""

import json
import subprocess
from pathlib import Path

from tests.harness import commands, preloaded
from tests.harness.processes import ROOT

PROGRAMS = Path(__file__).with_name("programs")
RECORDED = Path(__file__).with_name("recorded")
COMMITS = sorted(folder.name for folder in RECORDED.glob("*"))


def unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This clone lacks the release {commit}. Run `git fetch --unshallow`."
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def run_program(tree, name, *arguments, **settings):
    """What one of `programs/` prints, as JSON, when it imports the code in `tree`."""
    program = PROGRAMS / f"{name}.py"
    env = {"PYTHONPATH": preloaded.python_path_with(tree)}
    done = commands.run_with_lfx(program, *arguments, cwd=tree, env=env, **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def differences(old, new, path="$"):
    """Where `new` lacks or changes a part of the JSON value `old`. An object may gain keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = [f"{path}.{key} is gone" for key in old if key not in new]
        return lost + [each for key in old if key in new for each in differences(old[key], new[key], f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [each for at, pair in pairs for each in differences(*pair, f"{path}[{at}]")]
    return [] if (type(old), old) == (type(new), new) else [f"{path} was {old!r:.200}, and is {new!r:.200}"]
