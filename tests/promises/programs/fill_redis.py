"""Leaves in the private Redis what a user would have there, and prints what this release reads of it.

`ended` and `history` need a worker with CRASH_CONSTRUCTORS set. `held` needs one with HOLD_CONSTRUCTORS set, which is
then killed. `cancelled`, `queued` and `plugin` need none.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

from flow_assembler import Client, flow_hash
from flow_assembler.store import fetches
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.submissions import Record, Submissions

FLOWS = {path.stem: path.read_bytes() for path in sorted(Path("examples/flows").glob("*.json"))}
TENANTS = (None, "équipe a:1")
TEAM = "team"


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


def history(client):
    """What one tenant has after a while: drafts, a fallback, runs in each stage of their delivery, and failed jobs."""
    events, requests = {}, {}

    def end(name, flow=..., **options):
        events[name] = event = client.wait(client.submit(flow, tenant=TEAM, **options), tenant=TEAM)
        if "request" in options:
            requests[event.job_id] = options["request"]

    for number in range(3):
        end(f"save {number}", greeting_with(f"edit = {number}"), flow_id="drafted", revision=number)
    end("fallback", FLOWS["group"], flow_id="relapsed", revision=1)
    end("relapse", FLOWS["broken"], flow_id="relapsed", revision=2)
    end("no flow id", FLOWS["loop"])
    end("may pass", greeting_with("raise ConnectionRefusedError"), flow_id="unlucky")
    end("no flow", b"[]", flow_id="unreadable")
    for event in client.results("runner", timeout=0.1):
        event.ack()

    end("dead letter", greeting_with("poison = 1"), reason="run", request={"input_value": "poison"})
    while next(client.results("runner", claim_after=0, timeout=0.1), None):
        pass
    end("pending run", greeting_with("pending = 1"), reason="run", request={"input_value": "grüße", "n": 2**70})
    next(client.results("runner", consumer="first"))
    end("run by id", flow_id="relapsed", reason="run", request=["by id"])
    crashing = greeting_with("import os", '"CRASH_CONSTRUCTORS" in os.environ and os._exit(3)')
    end("failed save", crashing, flow_id="crashing", revision=7)
    end("failed run", crashing, reason="run", request="again")

    named = [event for event in events.values() if event.flow_hash and event.status != "failed"]
    flow_ids = {event.flow_id for event in events.values()} - {None}
    return {
        "events": {name: as_json(event) for name, event in events.items()},
        "entries": [as_json(client.get(event.flow_hash, event.environment, tenant=TEAM)) for event in named],
        "latest": [as_json(client.latest(flow_id, tenant=TEAM)) for flow_id in sorted(flow_ids)],
        "requests": requests,
        "failed": [as_json(job) for job in client.jobs(tenant=TEAM, state="failed")],
    }


def cancelled(client):
    job_id = client.submit(FLOWS["greeting"], reason="run", request="cancelled", tenant=TEAM)
    client.cancel(job_id, tenant=TEAM)
    return as_json(client.wait(job_id, tenant=TEAM))


def plugin(client):
    """Through the calls that the plugin and `warm` make, which are private."""
    settings, latest = client.settings, client.latest("drafted", tenant=TEAM)
    records = {
        "drafted": Record(tenant=TEAM, revision=2, rules="r", job_id=latest.job_id, job_revision=2, submitted_at=1.5),
        "blank": Record(tenant=TEAM, revision=3, is_blank=True),
    }
    with closing(Connection(settings)) as connection:
        connection.run(Submissions(settings, "install").write(records))
        connection.run(fetches.remember(settings, TEAM, "drafted", 2, latest.flow_hash))
    return {flow_id: as_json(record) for flow_id, record in records.items()}


def submitted(client, flow, status, tenant=None, **options):
    """What the job's event must say, whichever release ends it."""
    job_id = client.submit(flow, tenant=tenant, **options)
    expected = {"job_id": job_id, "status": status, "tenant": tenant or "default", "reason": "save"}
    expected |= {name: value for name, value in options.items() if name not in ("notify", "request")}
    expected |= {"has_request": "request" in options}
    return expected | ({} if status == "superseded" or flow is ... else {"flow_hash": flow_hash(flow)})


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
        submitted(client, large, "assembled", TEAM, reason="run", request="queued"),
        submitted(client, FLOWS["greeting"], "assembled", TEAM, reason="run", request="queued"),
        submitted(client, ..., "assembled", TEAM, flow_id="drafted", revision=2, reason="run", request="queued"),
    ]


if __name__ == "__main__":
    with Client() as client:
        steps = {step.__name__: step for step in (ended, history, cancelled, plugin, held, queued)}
        print(json.dumps(steps[sys.argv[1]](client)))
