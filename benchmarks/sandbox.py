"""What the sandbox costs."""

import statistics
import time
from contextlib import ExitStack
from itertools import cycle

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from benchmarks.workloads import renewed, with_unseen_code

_ROUNDS = 60  # Many short ones, since the machine's speed changes by far more than the goal allows.
_SETTLING_SECONDS = 2


def sandbox(report):
    """Run requests for starter flows, with the sandbox on and off"""
    shipped = list(workloads.loadable_starters().values())
    custom = [with_unseen_code(payload, "custom") for payload in shipped]
    with ExitStack() as stack:
        rigs = {setting: stack.enter_context(rig()) for setting in ("off", "on")}
        for setting, servers in rigs.items():
            servers.start_worker(concurrency=1, sandbox=setting)
        # The second is the worst case. Each job gets a new child, and in the sandbox that has to compile the code.
        for name, flows, tenants, rounds in (
            ("One tenant", shipped, ["a"], _ROUNDS),
            ("Custom code, a new tenant for each job", custom, ["b", "c"], _ROUNDS // 10),
        ):
            for servers in rigs.values():
                _drain(servers, [renewed(payload) for payload in flows * 2], tenants)
            time.sleep(_SETTLING_SECONDS)  # The fork servers compile what they have seen twice.
            times = {"off": [], "on": []}
            for number in range(rounds):  # In turns, so that a change in the machine's speed meets both.
                payloads = [renewed(payload) for payload in flows]
                for setting in ("off", "on")[:: 1 if number % 2 else -1]:
                    times[setting].append(timed(_drain, rigs[setting], payloads, tenants)[0] / len(flows))
            cost = statistics.median(on / off for on, off in zip(times["on"], times["off"], strict=True)) - 1
            on, off = (statistics.median(times[setting]) for setting in ("on", "off"))
            figures = f"{cost:+.1%} ({on:.1f} ms a job, off {off:.1f} ms)"
            if flows is shipped:
                report.goal(name, figures, "< 5%", cost < 0.05)
            else:
                report.figure(name, figures)


def _drain(servers, payloads, tenants):
    jobs = [
        (servers.client.submit(payload, tenant=name, reason="run"), name)
        for payload, name in zip(payloads, cycle(tenants))
    ]
    for job, tenant in jobs:
        servers.finish(job, tenant)
