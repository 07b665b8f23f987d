"""`check` beside its nearest peer, `lfx validate`, as the whole commands that a CI job would run."""

import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.measuring import timed
from benchmarks.releases import starters
from tests.harness.processes import BIN, PROGRAM, environment

_ROUNDS = 3
_CHECK = [PROGRAM, "check", "--json"]
# Each with its goal. `lfx validate` reads the JSON alone, and `--no-instantiate` is the nearest to that.
_COMMANDS = {
    "`check`, with dry runs": (_CHECK, 0.25),
    "`check` again, unchanged": (_CHECK, 4),
    "`check --no-instantiate`": ([*_CHECK, "--no-instantiate"], 1),
}


def checking(report):
    """A folder with the starter flows of seven releases, beside `lfx validate`"""
    times, flows = defaultdict(list), starters()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for key, payload in flows.items():
            Path(folder, f"{' '.join(key)}.json").write_bytes(payload)
        for _ in range(_ROUNDS):
            env = environment()  # With an empty cache.
            milliseconds, output = timed(_run, [BIN / "lfx", "validate", "--format", "json"], folder, env)
            assert len(json.loads(output)) == len(flows)
            times["lfx"].append(milliseconds)
            for name, (command, _) in _COMMANDS.items():
                milliseconds, output = timed(_run, command, folder, env)
                assert output.count(b"\n") == len(flows)
                times[name].append(milliseconds)
    theirs = median(times["lfx"])
    report.figure(f"`lfx validate` of {len(flows)} flows", f"{theirs / 1000:.1f} s")
    for name, (_, least) in _COMMANDS.items():
        ratio = theirs / median(times[name])
        report.goal(name, f"{ratio:.2f}x ({median(times[name]) / 1000:.1f} s)", f">= {least}x", ratio >= least)


def _run(command, folder, env):
    done = subprocess.run([*command, folder], cwd=folder, env=env, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout
