"""What is not warm: a new worker, a new source, another tenant, a new command."""

import subprocess
import sys
from functools import partial
from itertools import cycle
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from benchmarks.ratios import compare
from benchmarks.workloads import renewed, with_unseen_code
from tests.harness.processes import PROGRAM, environment


def cold(report):
    """A new worker, and new sources"""
    flows = workloads.loadable_starters()
    with rig() as servers:
        report.figure("Time to ready", f"{timed(servers.start_worker)[0] / 1000:.1f} s")
        run = partial(servers.assemble, reason="run")
        for name in ("Basic Prompting", "Simple Agent"):
            report.figure(f"First job of its kind: {name}", f"{timed(run, flows[name])[0]:.0f} ms")
        extra = []
        for payload in flows.values():
            known = min(timed(run, renewed(payload))[0] for _ in range(4))
            unseen = timed(run, with_unseen_code(payload))[0]
            extra.append((unseen - known) / workloads.source_count(payload))
    report.figure("A source never seen before adds", f"{median(extra):.0f} ms")


def tenants(report):
    """Two tenants in turn, with code that is not shipped, so that each job needs a new child"""
    flows = {name: with_unseen_code(payload, "older") for name, payload in workloads.loadable_starters().items()}
    turns = cycle("ab")
    with rig() as servers:
        servers.start_worker(concurrency=1)
        times = compare(
            flows, {"turns": (renewed, lambda payload: servers.assemble(payload, next(turns), reason="run"))}
        )
    ratio, ours, theirs = times["turns"]
    report.goal("`submit` to `wait`", f"{ratio:.1f}x ({ours:.1f} ms, lfx {theirs:.1f} ms)", "> 1x", ratio > 1)


def command(report):
    """The commands' start, as multiples of `python -c pass`"""
    with rig() as servers:
        servers.start_worker()
        env = environment(redis_url=servers.server.url)
        programs = {
            "bare": [sys.executable, "-c", "pass"],
            "--help": [PROGRAM, "--help"],
            "status": [PROGRAM, "status"],
        }
        # They take turns, so that a slow spell of the machine falls on all alike.
        rounds = [{name: _wall_time(program, env) for name, program in programs.items()} for _ in range(15)]
    bare = median(each["bare"] for each in rounds)
    for name in ("--help", "status"):
        ours = median(each[name] for each in rounds)
        report.goal(f"`{name}`", f"{ours / bare:.1f}x ({ours:,.0f} ms, bare {bare:.0f} ms)", "< 20x", ours < 20 * bare)


def _wall_time(program, env):
    return timed(lambda: subprocess.run(program, env=env, capture_output=True, check=True))[0]
