"""A clock, the servers, and the lines of the report."""

import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.harness.servers import RedisServer, Worker


def timed(work, *arguments):
    """Milliseconds, and what the work returned."""
    start = time.perf_counter()
    result = work(*arguments)
    return (time.perf_counter() - start) * 1000, result


def p95(samples):
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


class Rig:
    """A Redis of its own, with AOF on, and any number of workers on default settings."""

    def __init__(self, stack, redis_options):
        self._stack, self._workers = stack, 0
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.server = stack.enter_context(RedisServer(self.folder, *redis_options))
        self.client = stack.enter_context(self.server.client())

    def start_worker(self, **settings):
        self._workers += 1
        options = {"name": f"worker-{self._workers}", "precompile": True} | settings
        return self._stack.enter_context(Worker(self.folder, self.server.url, **options))

    def assemble(self, payload, tenant=None, **options):
        """From `submit` to the end of `wait`."""
        return self.finish(self.client.submit(payload, tenant=tenant, **options), tenant)

    def finish(self, job_id, tenant=None):
        event = self.client.wait(job_id, 900, tenant=tenant)
        assert event.status == "assembled", event
        return event


@contextmanager
def rig(*redis_options):
    with ExitStack() as stack:
        yield Rig(stack, redis_options)


class Report:
    """Prints each figure as it comes, and remembers the goals that were missed."""

    def __init__(self):
        self.missed = []
        self.speedups = {}

    def figure(self, what, value):
        print(f"  {what:<58} {value}", flush=True)

    def goal(self, what, value, goal, is_met):
        self.figure(what, f"{value:<44} goal {goal}: {'met' if is_met else 'MISSED'}")
        if not is_met:
            self.missed.append(what)

    def speedup(self, what, ratio, ours, theirs, least):
        self.speedups[what] = ratio
        self.goal(what, f"{ratio:.1f}x ({ours:,.1f} ms, lfx {theirs:,.1f} ms)", f">= {least}x", ratio >= least)
