"""The command line, run as a user runs it."""

import json
import subprocess

from tests.harness.processes import BIN, environment


def run(*arguments, stdin=None, cwd=None, program=BIN / "flow-assembler", env=None, **settings):
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin or "",
        cwd=cwd,
        env=environment(**settings) | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def write(path, saved):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(saved))
    return path
