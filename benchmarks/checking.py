"""`check` beside its nearest peer, `lfx validate`, as the whole commands that a CI job would run."""

import json
import subprocess
import tempfile
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.measuring import timed
from benchmarks.workloads import renewed
from tests.harness.processes import BIN, PROGRAM, environment
from tests.support.installed import starter_flows

_FLOWS, _ROUNDS = 200, 3


def checking(report):
    """A folder of 200 starter flows, each with values of its own"""
    # `lfx validate` reads the JSON alone. `--no-instantiate` is the nearest to that, though it also parses the code.
    commands = {
        "lfx validate": ([BIN / "lfx", "validate", "--format", "json"], lambda output: len(json.loads(output))),
        "check --no-instantiate": (
            [PROGRAM, "check", "--json", "--no-instantiate"],
            _count_lines,
        ),
        "check": ([PROGRAM, "check", "--json"], _count_lines),
    }
    times = {name: [] for name in commands}
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for number, payload in zip(range(_FLOWS), cycle(starter_flows().values())):
            Path(folder, f"{number:03}.json").write_bytes(renewed(payload))
        for _ in range(_ROUNDS):
            for name, (command, count_verdicts) in commands.items():
                milliseconds, done = timed(_run, command, folder)
                assert done.returncode in (0, 1) and count_verdicts(done.stdout) == _FLOWS, done.stderr
                times[name].append(milliseconds / 1000)
    theirs = median(times["lfx validate"])
    for name, seconds in times.items():
        report.figure(f"`{name}`", f"{median(seconds):.1f} s ({median(seconds) / theirs:.2f} of lfx's time)")


def _count_lines(output):
    return output.count(b"\n")


def _run(command, folder):
    return subprocess.run([*command, folder], cwd=folder, env=environment(), capture_output=True)
