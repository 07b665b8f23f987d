"""How time and memory grow with a flow's size, and with the number of flows."""

import threading
from contextlib import contextmanager
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from tests.support import builder

_SHAPES = {"chain": workloads.chain, "fan-in": workloads.fan_in, "groups": workloads.groups}
_ROUNDS = 5
_SOAK_BATCH = 100


def growth(report):
    """10,000 vertices beside 1,000, through the queue"""
    for name, shape in _SHAPES.items():
        small, large = shape(1000), shape(10_000)
        with _new_worker() as (servers, worker):
            small_rise, small_peak = _memory(servers, worker, small)
        with _new_worker() as (servers, worker):
            large_rise, _ = _memory(servers, worker, large)
            small_time, large_time = _times(servers, small, large)
        ratio = large_time / small_time
        report.goal(f"{name}: time", f"{ratio:.1f}x ({small_time:,.0f} to {large_time:,.0f} ms)", "<= 12x", ratio <= 12)
        ratio = large_rise / small_rise
        rises = f"{ratio:.1f}x ({small_rise:,.0f} to {large_rise:,.0f} MB)"
        report.goal(f"{name}: memory over idle", rises, "<= 12x", ratio <= 12)
        peaks = "{pss:,.0f} MB (sum of RSS {rss:,.0f} MB)".format(**small_peak)
        report.goal(f"{name}: the whole worker's peak at 1,000", peaks, "< 1,000 MB", small_peak["pss"] < 1000)


def soak(report):
    """Memory over 5,000 different flows"""
    starters = list(workloads.loadable_starters().values())

    def different(number):
        if number % 5:
            return workloads.renewed(starters[number % len(starters)])
        return builder.chain(3, code=builder.running(f"serial = {number}"))  # A source never seen before.

    memory = {}
    with rig() as servers:
        worker = servers.start_worker()
        for done in range(_SOAK_BATCH, 5001, _SOAK_BATCH):
            jobs = [servers.client.submit(different(number)) for number in range(done - _SOAK_BATCH, done)]
            assert not any(servers.finish(job).cached for job in jobs)
            memory[done] = worker.memory()["pss"]
    change = memory[5000] / memory[500] - 1
    figures = f"{change:+.0%} ({memory[500]:,.0f} to {memory[5000]:,.0f} MB)"
    report.goal("After 5,000 flows, beside after 500", figures, "within 20%", abs(change) <= 0.2)
    report.figure("The most after any hundred", f"{max(memory.values()):,.0f} MB")


@contextmanager
def _new_worker():
    with rig() as servers:
        worker = servers.start_worker(max_flow_bytes=2**28)
        servers.client = servers.server.client(max_flow_bytes=2**28)
        for _ in range(4):
            servers.assemble(workloads.renewed(workloads.chain(10)))
        yield servers, worker


def _memory(servers, worker, payload):
    """The rise over idle, and the peak. Only a first job shows them: memory that was freed is used again."""
    idle = worker.memory()
    with _watching(worker) as peak:
        servers.assemble(workloads.renewed(payload))
    return peak["pss"] - idle["pss"], peak


def _times(servers, small, large):
    """The median of each. They take turns, so that a slow spell of the machine falls on both."""
    samples = {small: [], large: []}
    for payload in [small, small, large, small, small] * _ROUNDS:
        samples[payload].append(timed(servers.assemble, workloads.renewed(payload))[0])
    return median(samples[small]), median(samples[large])


@contextmanager
def _watching(worker):
    peak, done = worker.memory(), threading.Event()

    def watch():
        while not done.wait(0.01):
            peak.update({kind: max(peak[kind], now) for kind, now in worker.memory().items()})

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
