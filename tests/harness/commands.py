"""The command line, run as a user runs it."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir
from unittest import mock

from tests.harness import preloaded
from tests.harness.processes import PROGRAM, environment
from worker import cli


def run(*arguments, stdin=None, cwd=None, program=PROGRAM, env=None, timeout=600, **settings):
    if program == PROGRAM:
        env = preloaded.wanting(preloaded.LIBRARIES) | (env or {})
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin or "",
        cwd=cwd,
        env=environment(**settings) | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_with_lfx(*arguments, env=None, **options):
    """A Python program that would import lfx, in a fork that has done so. The arguments are those of `python`."""
    return run(*arguments, program=sys.executable, env=preloaded.wanting(preloaded.LFX) | (env or {}), **options)


def call(*arguments, stdin=None, cwd=None, env=None, **settings):
    """As `run`, in this process, which is quicker still. Not for `worker`, nor for what is logged."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", write_through=True)
        for name, text in {"stdin": stdin or "", "stdout": "", "stderr": ""}.items()
    }
    command, status = ["flow-assembler", *map(str, arguments)], 0
    with (
        mock.patch.multiple(sys, argv=command, **streams),
        mock.patch.dict(os.environ, environment(**settings) | (env or {}), clear=True),
        chdir(cwd or "."),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            status = ending.code or 0
    stdout, stderr = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(command, status, stdout, stderr)


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def write(path, saved):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(saved))
    return path
