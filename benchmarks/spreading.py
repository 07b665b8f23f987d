"""What more slots do for one large flow: measured for two, and modelled for more."""

import os
from collections import defaultdict
from math import ceil
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from flow_assembler import Settings

_VERTICES = int(os.environ.get("BENCH_VERTICES", 5000))
_ROUNDS = 9
_SLOTS_A_WORKER = 2


def spreading(report):
    """One large flow on more slots"""
    base = workloads.chain(_VERTICES)
    with rig() as alone, rig() as helped:
        workers = {alone: alone.start_worker(concurrency=1), helped: helped.start_worker(concurrency=2)}
        samples = {servers: defaultdict(list) for servers in workers}
        for servers in workers:
            servers.assemble(workloads.renewed(workloads.chain(400)))
        for _ in range(_ROUNDS):  # They take turns, so that a slow spell of the machine falls on both.
            for servers, worker in workers.items():
                for name, value in _one_job(servers, worker, workloads.renewed(base)).items():
                    samples[servers][name].append(value)
    one, two = ({name: median(values) for name, values in each.items()} for each in samples.values())
    ratio = one["elapsed"] / two["elapsed"]
    figures = f"{ratio:.2f}x ({one['elapsed']:,.0f} to {two['elapsed']:,.0f} ms)"
    report.goal(f"{_VERTICES:,} vertices, from one slot to two", figures, ">= 1.45x", ratio >= 1.45)
    report.figure("Vertices that the second slot constructed", f"{two['shared']:,.0f}")
    for name, each in (("one slot", one), ("two slots", two)):
        spent = ", ".join(f"{who} {each[who]:,.0f}" for who in ("children", "slots", "redis"))
        report.figure(f"CPU time with {name}, in ms", spent)
    _model(report, one, two)


def _model(report, one, two):
    """Only the making of records is divided. All that sharing adds to the slots and Redis is charged to the job."""
    parts = ceil(_VERTICES / Settings().part_vertices)
    steps = {name.removeprefix("step "): took for name, took in one.items() if name.startswith("step ")}
    divided = sum(steps.pop(name) for name in ("params", "instantiate", "inspect", "pack"))
    serial = one["elapsed"] - divided
    sharing = max(two["slots"] + two["redis"] - one["slots"] - one["redis"], 0)

    def elapsed(slots):
        return serial + sharing + divided / parts * ceil(parts / slots)

    eight = one["elapsed"] / elapsed(8)
    report.goal("Model: eight slots", f"{eight:.2f}x", ">= 2.5x", eight >= 2.5)
    for workers in (1, 16, 64):
        took = elapsed(workers * _SLOTS_A_WORKER)
        figures = f"{one['elapsed'] / took:.2f}x ({took:,.0f} ms, {(serial + sharing) / took:.0%} of it on one core)"
        report.figure(f"Model: workers of {_SLOTS_A_WORKER} slots: {workers}", figures)
    steps["submit and finish"] = serial - sum(steps.values())
    largest = sorted((steps | {"sharing": sharing}).items(), key=lambda step: -step[1])
    report.figure("What then limits it, in ms on one core", ", ".join(f"{name} {took:,.0f}" for name, took in largest))


def _one_job(servers, worker, payload):
    before = _cpu_times(servers, worker)
    elapsed, event = timed(servers.assemble, payload)
    assert (event.instantiated, event.reused) == (_VERTICES, 0)
    spent = defaultdict(float)
    for (who, pid), total in _cpu_times(servers, worker).items():
        spent[who] += total - before.get((who, pid), 0)
    steps = {f"step {name}": took for name, took in event.timings.items()}
    return {"elapsed": elapsed, "shared": event.shared} | spent | steps


def _cpu_times(servers, worker):
    """Milliseconds, for each process."""
    main, *others = worker.family()
    slots = [main, *worker.pool()]
    kinds = {"slots": slots, "children": set(others) - set(slots), "redis": servers.server.family()[:1]}
    return {(who, each.pid): sum(each.cpu_times()[:2]) * 1000 for who, all in kinds.items() for each in all}
