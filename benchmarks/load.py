"""Run requests behind a backlog, throughput, and what a job costs Redis."""

import time
from itertools import cycle, islice

from benchmarks import workloads
from benchmarks.measuring import p95, rig, timed
from benchmarks.workloads import renewed
from tests.harness.servers import PREFIX
from tests.support.installed import starter_flows

_IDLE_REQUESTS = 150
_REQUEST_PAUSE_SECONDS = 0.05
_THROUGHPUT_JOBS, _SAVES = 600, 130


def priority(report):
    """A run request's p95 behind a backlog, with two slots"""
    thousand = workloads.chain(1000)
    backlogs = {
        "50 large flows": ("large", "save", (renewed(thousand) for _ in range(50))),
        "1,000 warm-ups": ("warmup", "warmup", islice(_new_starters(), 1000)),
    }
    with rig() as servers:
        servers.start_worker(concurrency=2)
        _warm_up(servers)
        idle = p95(list(islice(_run_requests(servers), _IDLE_REQUESTS)))
        report.figure("Idle", f"{idle:.0f} ms")
        for name, (queue, reason, payloads) in backlogs.items():
            jobs = [servers.client.submit(payload, reason=reason) for payload in list(payloads)]
            requests, times = _run_requests(servers), []
            while servers.server.redis.llen(f"{PREFIX}:queue:{queue}"):
                times.append(next(requests))
            servers.finish(jobs[-1])
            ratio = p95(times) / idle
            report.goal(name, f"{ratio:.1f}x idle ({p95(times):.0f} ms, {len(times)} requests)", "< 3x", ratio < 3)


def throughput(report):
    """Throughput, with one slot in each worker"""
    with rig() as servers:
        rates = []
        for workers in (1, 2):
            servers.start_worker(concurrency=1)
            _warm_up(servers)
            payloads = list(islice(_new_starters(), _THROUGHPUT_JOBS))
            before = _redis_totals(servers)
            rates.append(_THROUGHPUT_JOBS / timed(_drain, servers, payloads, "run")[0] * 1000)
            spent = [
                (after - was) / _THROUGHPUT_JOBS for was, after in zip(before, _redis_totals(servers), strict=True)
            ]
            saves = _SAVES / timed(_drain, servers, list(islice(_new_starters(), _SAVES)), "save")[0] * 1000
            report.figure(f"Workers: {workers}", f"{rates[-1]:.0f} run requests a second, or {saves:.0f} saves")
    seconds, traffic = spent
    slots = 1 / seconds / rates[0]
    report.figure("Redis's CPU time for a job", f"{seconds * 1000:.2f} ms")
    report.goal("Redis's traffic for a job, in and out", f"{traffic / 1000:,.0f} KB", "<= 150 KB", traffic <= 150_000)
    report.goal("Busy slots that one Redis core feeds", f"{slots:.0f}", ">= 20", slots >= 20)
    report.figure("Busy slots that 1 Gbit/s feeds", f"{125e6 / traffic / rates[0]:.0f}")


def storage(report):
    """What Redis holds once the starter flows are cached"""
    flows = starter_flows()
    with rig() as servers:
        servers.start_worker()
        for name, payload in flows.items():
            servers.client.wait(servers.client.submit(payload, flow_id=name))
        redis = servers.server.redis
        held = sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter())
    saved = sum(map(len, flows.values()))
    figures = f"{held / saved:.0%} ({held / 1e6:.2f} of {saved / 1e6:.2f} MB)"
    report.goal(f"All keys, beside the {len(flows)} flows' JSON", figures, "<= 25%", held <= saved / 4)


def _new_starters():
    return map(renewed, cycle(workloads.loadable_starters().values()))


def _warm_up(servers):
    _drain(servers, list(islice(_new_starters(), 100)), "save")


def _drain(servers, payloads, reason):
    for job in [servers.client.submit(payload, reason=reason) for payload in payloads]:
        servers.finish(job)


def _run_requests(servers):
    """The time of one miss after another."""
    for payload in _new_starters():
        time.sleep(_REQUEST_PAUSE_SECONDS)
        took, outcome = timed(servers.client.assemble, payload)
        assert outcome.graph
        assert not outcome.cached
        yield took


def _redis_totals(servers):
    info = servers.server.redis.info()
    seconds = info["used_cpu_sys_main_thread"] + info["used_cpu_user_main_thread"]
    return seconds, info["total_net_input_bytes"] + info["total_net_output_bytes"]
