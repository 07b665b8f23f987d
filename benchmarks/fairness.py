"""What one tenant's load costs another."""

import time
from itertools import cycle, islice

from benchmarks import workloads
from benchmarks.measuring import rig
from benchmarks.workloads import renewed
from tests.harness.processes import eventually
from tests.harness.servers import PREFIX
from tests.support.builder import chain, running

_BACKLOG = 456
_REQUESTS = 10
_HANGING = running("import time; time.sleep(3600)")


def fairness(report):
    """Turns and run requests while one tenant floods a worker"""
    starters = map(renewed, cycle(workloads.loadable_starters().values()))
    for slots in (1, 2):
        with rig() as servers:
            servers.start_worker(concurrency=slots, component_timeout_seconds=300)
            if slots == 2:
                _behind_a_backlog(report, servers, starters)
            _beside_hanging_saves(report, servers, starters, slots)
    _autosaves(report, starters)


def _behind_a_backlog(report, servers, starters):
    client, redis = servers.client, servers.server.redis
    gates = _hang(servers, 2)  # So that the whole backlog waits, however quick the machine is.
    jobs = [client.submit(payload, tenant="a") for payload in islice(starters, _BACKLOG)]
    own = client.submit(next(starters), tenant="b")
    depth = redis.llen(f"{PREFIX}:queue:save")
    report.goal("The list that KEDA reads", f"{depth} long, for {_BACKLOG + 1} jobs", "equal", depth == _BACKLOG + 1)
    for job in gates:
        client.cancel(job, tenant="a")
    events = [servers.finish(job, "a") for job in jobs]
    # A job began when its revision, which is the time of its submission, and its wait had passed.
    *theirs, ours = (event.revision + event.timings["queue"] * 1000 for event in (*events, servers.finish(own, "b")))
    ahead = sum(began < ours for began in theirs)
    report.goal(f"One tenant's save behind {_BACKLOG} of another's", f"waits for {ahead}", "<= 3", ahead <= 3)


def _beside_hanging_saves(report, servers, starters, slots):
    _hang(servers, slots)
    for number in range(4):
        servers.client.submit(chain(1, f"more {number}", code=_HANGING), tenant="a")
    kinds = {"Run requests": starters, "Large run requests": (chain(100, str(n)) for n in range(_REQUESTS))}
    for name, payloads in kinds.items():
        events = [servers.assemble(payload, "b", reason="run") for payload in islice(payloads, _REQUESTS)]
        longest = max(event.timings["queue"] for event in events)
        what = f"{name}, with {slots} of {slots} slots hanging"
        report.goal(what, f"start within {longest:.0f} ms", "< 3 s", longest < 3000)

    jobs = [servers.client.submit(chain(100, f"burst {n}"), reason="run", tenant="b") for n in range(_REQUESTS)]
    starts = [event.revision + event.timings["queue"] * 1000 for event in (servers.finish(job, "b") for job in jobs)]
    is_ordered = starts == sorted(starts)
    report.goal("A burst of large run requests", "in order" if is_ordered else "out of order", "in order", is_ordered)

    began = time.monotonic()
    for job in reversed(servers.client.jobs(tenant="a")):
        servers.client.cancel(job.job_id, tenant="a")
    servers.assemble(next(starters), "b")
    report.figure("From cancelling the hangs to the end of the next save", f"{time.monotonic() - began:.1f} s")


def _hang(servers, slots):
    jobs = [servers.client.submit(chain(1, str(number), code=_HANGING), tenant="a") for number in range(slots)]
    eventually(lambda: len(servers.client.jobs(tenant="a", state="running")) == slots)
    return jobs


def _autosaves(report, starters):
    with rig() as servers:
        redis, payload = servers.server.redis, next(starters)
        for _ in range(186):
            servers.client.submit(renewed(payload), flow_id="one")
        held = sum(redis.memory_usage(key, samples=0) for key in redis.scan_iter())
        payloads = len(redis.keys("*:payload:*"))
    figures = f"{held / 1000:,.0f} KB, {payloads} of them with a payload"
    report.goal("186 saves of one flow, with no worker", figures, "one payload", payloads == 1)
