"""Removes a flow, a tenant or a consumer group. Each of these calls returns how many things it removed."""

from collections.abc import Iterable
from contextlib import suppress

from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store.cache import pointers
from flow_assembler.store.events import dead_letters
from flow_assembler.store.jobs.control import CANCELLED
from flow_assembler.store.keys import (
    STREAMS,
    Name,
    Tenant,
    TenantKeys,
    checked,
    flow_ref,
    segment,
    stream_key,
    tenant_segment,
)
from flow_assembler.store.redis.operations import Operation, ask, batches, scan, send
from flow_assembler.store.redis.scripts import Script

_DROP_FLOW, _DROP_KEYS = Script("drop_flow"), Script("drop_keys")
_BATCH = 100


def drop_hash(settings: Settings, flow_hash: str, tenant: Tenant) -> Operation[int]:
    """The entries of all environments, whatever holds them."""
    pattern = TenantKeys(settings.prefix, tenant).entry("*", segment(flow_hash, "flow_hash"))
    return (yield from _drop_keys(settings, tenant, (yield from scan(pattern))))


def drop_flow(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """As `drop_latest`, and also what takes a walk over the keys: ended jobs, and entries that no pointer names."""
    keys = TenantKeys(settings.prefix, tenant)
    ended = yield from _ended_jobs(keys, checked(flow_id, "flow_id"))
    latest = yield from pointers.latest(settings, flow_id, tenant)
    hashes = {event.flow_hash for event in (*ended, latest) if event}
    removed = yield from drop_latest(settings, flow_id, tenant)
    entries = [key for key in (yield from scan(keys.entry("*", "*"))) if key.rpartition(":")[2] in hashes]
    of_jobs = [key for each in ended for key in (keys.of("outcome", each.job_id), keys.of("request", each.job_id))]
    return removed + (yield from _drop_keys(settings, tenant, entries + of_jobs, only_unheld=True))


def drop_latest(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """The flow's pointers, graphs, drafts, records, waiting saves and failed jobs."""
    cursor, removed = b"0", 0
    while True:
        cursor, count = yield from ask(_DROP_FLOW(settings, flow=flow_ref(tenant, flow_id), cursor=cursor.decode()))
        removed += count
        if cursor == b"0":
            return int(removed)


def drop_tenant(settings: Settings, tenant: Tenant) -> Operation[int]:
    """Its open jobs end first, so that none writes afterwards. Their outcomes stay, for whoever waits."""
    keys = TenantKeys(settings.prefix, tenant)
    open_jobs = yield from scan(f"{keys.root}:job:*")
    removed = yield from _drop_keys(settings, tenant, open_jobs)
    outcomes = {keys.of("outcome", key.rpartition(":")[2]) for key in open_jobs}
    return removed + (yield from _drop_keys(settings, tenant, (yield from scan(f"{keys.root}:*")) - outcomes))


def drop_consumer_group(settings: Settings, group: str) -> Operation[int]:
    removed = 0
    for stream in STREAMS:
        if (yield from ask(("EXISTS", key := stream_key(settings.prefix, stream)))):
            removed += yield from ask(("XGROUP", "DESTROY", key, checked(group, "group")))
            yield from ask(("HDEL", f"{settings.prefix}:groups", f"{stream}:{group}", f"dropped:{stream}:{group}"))
    letters = [letter for letter in (yield from dead_letters.read_all(settings)) if letter.group == group]
    yield from dead_letters.discard(settings, letters)
    return removed + len(letters)


def _ended_jobs(keys: TenantKeys, flow_id: str) -> Operation[list[Event]]:
    events = []
    for batch in batches((yield from scan(f"{keys.root}:outcome:*")), _BATCH):
        for stored in (yield from send(*(("LINDEX", key, 0) for key in batch))):
            with suppress(ValueError):
                events += [event] if (event := Event.from_json(stored or b"")).flow_id == flow_id else []
    return events


def _drop_keys(settings: Settings, tenant: Tenant, keys: Iterable[str], **options: bool) -> Operation[int]:
    root, removed = f"{TenantKeys(settings.prefix, tenant).root}:", 0
    for batch in batches((key.removeprefix(root) for key in keys), _BATCH):
        removed += yield from ask(
            _DROP_KEYS(settings, *batch, tenant=tenant_segment(tenant), diagnostics=CANCELLED, **options)
        )
    return removed
