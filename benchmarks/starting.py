"""What is not warm: a new worker, a new source, another tenant, a new command."""

import subprocess
import sys
from itertools import cycle
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from benchmarks.ratios import compare
from benchmarks.workloads import renewed, with_unseen_code
from tests.harness.processes import BIN


def cold(report):
    """A new worker, and new sources"""
    flows = workloads.loadable_starters()
    with rig() as servers:
        report.figure("Time to ready", f"{timed(servers.start_worker)[0] / 1000:.1f} s")
        for name in ("Basic Prompting", "Simple Agent"):
            report.figure(f"First job of its kind: {name}", f"{timed(servers.assemble, flows[name])[0]:.0f} ms")
        extra = []
        for payload in flows.values():
            known = min(timed(servers.assemble, renewed(payload))[0] for _ in range(4))
            unseen = timed(servers.assemble, with_unseen_code(payload))[0]
            extra.append((unseen - known) / workloads.source_count(payload))
    report.figure("A source never seen before adds", f"{median(extra):.0f} ms")


def tenants(report):
    """Two tenants in turn, with code that is not shipped, so that each job needs a new child"""
    flows = {name: with_unseen_code(payload, "older") for name, payload in workloads.loadable_starters().items()}
    turns = cycle("ab")
    with rig() as servers:
        servers.start_worker(concurrency=1)
        times = compare(flows, {"turns": (renewed, lambda payload: servers.assemble(payload, next(turns)))})
    ratio, ours, theirs = times["turns"]
    report.goal("`submit` to `wait`", f"{ratio:.1f}x ({ours:.1f} ms, lfx {theirs:.1f} ms)", "> 1x", ratio > 1)


def command(report):
    """The command's start"""
    ours = _wall_time(BIN / "flow-assembler", "--help")
    theirs = _wall_time(sys.executable, "-c", "import os, lfx.graph; os._exit(0)")
    figures = f"{ours / theirs:.0%} ({ours:,.0f} of {theirs:,.0f} ms)"
    report.goal("`--help`, beside importing `lfx.graph`", figures, "< 50%", ours < theirs / 2)


def _wall_time(*command):
    return median(timed(lambda: subprocess.run(command, capture_output=True, check=True))[0] for _ in range(5))
