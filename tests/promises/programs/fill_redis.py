"""Leaves in the private Redis what a user would have there, and prints what this release reads of it.

`ended` needs a worker. `held` needs one with HOLD_CONSTRUCTORS set, which is then killed. `queued` needs none.
"""

import json
import sys
from pathlib import Path

from flow_assembler import Client, flow_hash

FLOWS = {path.stem: path.read_bytes() for path in sorted(Path("examples/flows").glob("*.json"))}
TENANTS = (None, "équipe a:1")


def greeting_with(*statements):
    """The statements run while its first component's class is built."""
    flow = json.loads(FLOWS["greeting"])
    flow["data"]["nodes"][0]["data"]["node"]["template"]["code"]["value"] += [f"    {each}" for each in statements]
    return json.dumps(flow).encode()


def as_json(model):
    return json.loads(model.to_json())


def ended(client):
    jobs, flows = [], FLOWS | {"noisy": greeting_with("print('x' * 2_000_000)")}  # Its construction has a warning.
    for tenant in TENANTS:
        for at, (name, flow) in enumerate(flows.items()):
            options = {"reason": ("save", "run", "warmup")[at % 3], "revision": 2**62 + at if tenant else None}
            job_id = client.submit(flow, flow_id=f"flows/{name}", tenant=tenant, **options)
            event = client.wait(job_id, tenant=tenant)
            jobs.append({"example": name, "tenant": tenant, "event": as_json(event)})
    outcomes = {name: as_json(client.get(flow_hash(flow))) for name, flow in flows.items()}
    deliveries = client.results("scheduler", consumer="first", streams=["assembled"])
    acknowledged, pending = next(deliveries), next(deliveries)
    acknowledged.ack()
    return {
        "flows": {name: flow.decode() for name, flow in flows.items()},
        "jobs": jobs,
        "outcomes": outcomes,
        "acknowledged": acknowledged.job_id,
        "pending": pending.job_id,
    }


def submitted(client, flow, status, tenant=None, **options):
    """What the job's event must say, whichever release ends it."""
    job_id = client.submit(flow, tenant=tenant, **options)
    expected = {"job_id": job_id, "status": status, "tenant": tenant or "default", "reason": "save"}
    expected |= {name: value for name, value in options.items() if name != "notify"}
    return expected | ({} if status == "superseded" else {"flow_hash": flow_hash(flow)})


def held(client):
    """One job that is running, and one that is parked behind it."""
    flow = greeting_with("import os, time", 'time.sleep(60 if "HOLD_CONSTRUCTORS" in os.environ else 0)')
    return [submitted(client, flow, "assembled", reason="run") for _ in range(2)]


def queued(client):
    large = FLOWS["loop"] + b" " * client.settings.large_flow_bytes
    return [
        submitted(client, FLOWS["group"], "superseded", flow_id="edited", revision=1),
        submitted(client, FLOWS["greeting"], "assembled", flow_id="edited", revision=2),
        submitted(client, FLOWS["group"], "assembled", TENANTS[1], reason="run", notify=("on_event", "scheduler")),
        submitted(client, FLOWS["broken"], "rejected", TENANTS[1], reason="warmup"),
        submitted(client, large, "assembled"),
    ]


if __name__ == "__main__":
    with Client() as client:
        print(json.dumps({"ended": ended, "held": held, "queued": queued}[sys.argv[1]](client)))
