"""How long it takes to list many flows."""

import json
from itertools import cycle
from statistics import median
from uuid import uuid4

from benchmarks.measuring import rig, timed
from tests.harness import commands
from tests.harness.servers import PREFIX
from tests.support.installed import starter_flows

_FLOWS, _TENANTS, _ROUNDS = 10_000, 100, 5
# A cached starter flow has an entry and about this many constructed vertices, and a scan has to pass them all.
_OTHER_KEYS = 8


def inventory(report):
    """Listing 10,000 flows"""
    with rig() as servers:
        servers.start_worker()
        _fill(servers)

        def in_python():
            return sum(1 for _ in servers.client.flows(all_tenants=True))

        def command(*flags):
            done = commands.run("flows", "--all-tenants", *flags, redis_url=servers.server.url)
            return done.stdout.count("\n") - (0 if flags else 1)

        listings = {"Client.flows": in_python, "flows --json": lambda: command("--json"), "flows": command}
        for name, listing in listings.items():
            times, counts = zip(*(timed(listing) for _ in range(_ROUNDS)), strict=True)
            assert set(counts) == {_FLOWS}
            report.goal(name, f"{median(times):,.0f} ms", "< 2,000 ms", median(times) < 2000)


def _fill(servers):
    """Copies the starter flows' real pointers, which is much quicker than 10,000 jobs."""
    redis, pointers = servers.server.redis, []
    for payload in starter_flows().values():
        flow_id = uuid4()
        servers.client.wait(servers.client.submit(payload, flow_id=flow_id))
        pointers.append(redis.getdel(f"{PREFIX}:tenant:default:latest:{flow_id}"))
    pipeline = redis.pipeline(transaction=False)
    for _, pointer, tenant in zip(range(_FLOWS), cycle(pointers), cycle([uuid4() for _ in range(_TENANTS)])):
        root, flow_id = f"{PREFIX}:tenant:{tenant}", uuid4()
        event = json.loads(pointer[38:]) | {"tenant": str(tenant), "flow_id": str(flow_id)}
        pipeline.set(f"{root}:latest:{flow_id}", pointer[:38] + json.dumps(event))
        pipeline.mset({f"{root}:instance:{event['environment']}:{uuid4().hex * 2}": "" for _ in range(_OTHER_KEYS)})
    pipeline.execute()
