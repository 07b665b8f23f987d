"""What saves cost in Redis's memory, and what a Redis that is too small keeps."""

from benchmarks.measuring import rig
from benchmarks.workloads import renewed
from flow_assembler.store import status
from flow_assembler.store.redis.connections import Connection
from tests.support.builder import flow, node
from tests.support.installed import starter_flows

_SAVES = 300
_QUIET_FLOWS = 30
_FREE_BYTES = 6_000_000


def memory(report):
    """Redis's memory under autosaves of Simple Agent"""
    saved = starter_flows()["Simple Agent"]
    with rig("--appendonly", "no", "--maxmemory-policy", "volatile-lru") as servers:
        servers.start_worker(precompile=False)
        _costs(report, servers, saved)
        _eviction(report, servers, saved)
        _broken_saves(report, servers)


def _stored(redis):
    """The bytes of all keys, by their kind."""
    sizes = {}
    for key in redis.scan_iter("*:*", count=5000):
        parts = key.split(":")
        kind = parts[3] if parts[1] == "tenant" else parts[1]
        sizes[kind] = sizes.get(kind, 0) + (redis.memory_usage(key, samples=0) or 0)
    return sizes


def _growth(redis, work, times):
    before = _stored(redis)
    for number in range(times):
        work(number)
    grown = {kind: (size - before.get(kind, 0)) / times for kind, size in _stored(redis).items()}
    parts = ", ".join(f"{kind} {size / 1000:.1f}" for kind, size in sorted(grown.items()) if size >= 50)
    return sum(grown.values()), f"{sum(grown.values()) / 1000:.1f} KB ({parts})"


def _costs(report, servers, saved):
    def save(flow_id):
        servers.assemble(renewed(saved, 1), flow_id=str(flow_id))

    redis = servers.server.redis
    report.figure("A tenant's first flow", _growth(redis, save, 1)[1])
    report.figure("Each further flow", _growth(redis, lambda number: save(number + 1), _QUIET_FLOWS)[1])
    size, text = _growth(redis, lambda _: save(0), _SAVES)
    report.goal(f"Each of {_SAVES} saves of one flow", text, "<= 5 KB", size <= 5000)


def _eviction(report, servers, saved):
    client, redis = servers.client, servers.server.redis
    redis.flushall()
    redis.config_set("maxmemory", redis.info()["used_memory"] + _FREE_BYTES)
    quiet = [servers.assemble(renewed(saved, 1), "quiet", flow_id=str(number)) for number in range(_QUIET_FLOWS)]
    for number in range(_SAVES):  # A save with no flow id supersedes nothing, so those fill Redis.
        servers.assemble(renewed(saved, 1), "busy", flow_id=None if number % 2 else "edited")
    evicted = redis.info()["evicted_keys"]
    report.goal(f"Keys evicted by another tenant's {_SAVES} saves, with 6 MB free", str(evicted), "some", evicted > 0)
    pointers = sum(client.latest(each.flow_id, tenant="quiet") == each for each in quiet)
    graphs = sum(bool(client.get(each.flow_hash, each.environment, tenant="quiet")) for each in quiet)
    report.goal(
        "Pointers and graphs that were kept", f"{pointers} and {graphs}", "all", pointers == graphs == len(quiet)
    )


def _broken_saves(report, servers):
    client, sizes = servers.client, []
    for number in range(_SAVES):
        broken = flow(node(f"Step-{position}", str(number), code="") for position in range(90))
        event = client.wait(client.submit(broken, flow_id="broken"))
        sizes.append(Connection(client.settings).run(status.read_activity(client.settings)).memory.held["events"])
    share = max(sizes) / servers.server.redis.info()["maxmemory"]
    what = f"Most that the streams took, over {_SAVES} events of {len(event.to_json()) / 1000:.0f} KB"
    report.goal(what, f"{share:.1%} of maxmemory", "<= 10%", share <= 0.1)
