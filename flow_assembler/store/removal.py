"""Removes a flow, a tenant or a consumer group. Each of these calls returns how many things it removed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store import dead_letters, jobs, kept, scripts
from flow_assembler.store.keys import (
    STREAMS,
    Name,
    Tenant,
    TenantKeys,
    checked,
    flow_ref,
    kept_key,
    segment,
    stream_key,
    tenant_segment,
)
from flow_assembler.store.operations import Operation, ask, pairs, scan, send

_OF_OPEN_JOBS = ("job", "payload", "flight")
_BATCH = 200


def drop_hash(settings: Settings, flow_hash: str, tenant: Tenant) -> Operation[int]:
    """The entries of all environments, whatever holds them."""
    pattern = TenantKeys(settings.prefix, tenant).entry("*", segment(flow_hash, "flow_hash"))
    return (yield from _drop_entries(settings, tenant, (yield from scan(pattern))))


def drop_flow(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """As `drop_latest`, and also what takes a walk over the keys: ended jobs, and entries that no record names."""
    keys = TenantKeys(settings.prefix, tenant)
    ended = yield from _ended_jobs(keys, checked(flow_id, "flow_id"))
    latest = yield from jobs.latest(settings, flow_id, tenant)
    hashes = {event.flow_hash for event in (*ended, latest) if event}
    removed = yield from drop_latest(settings, flow_id, tenant)
    entries = [key for key in (yield from scan(keys.entry("*", "*"))) if key.rpartition(":")[2] in hashes]
    removed += yield from _drop_entries(settings, tenant, entries, only_unheld=True)
    for event in (event for event in ended if event.has_request):
        request = keys.request(event.job_id)
        life, has_holders = yield from send(("TTL", request), ("EXISTS", f"{keys.root}:holders:{event.job_id}"))
        yield from _remove([request] if life > 0 and not has_holders else [])  # Else a scheduler still needs it.
    return removed + (yield from _remove(keys.outcome(event.job_id) for event in ended))


def drop_latest(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """The flow's pointers, graphs, drafts, constructed vertices and waiting saves, in one step."""
    flow = flow_ref(tenant, flow_id)
    removed: int = yield from ask(scripts.DROP_FLOW(settings, flow, **kept.lives(settings), with_jobs=True))
    return removed


def drop_tenant(settings: Settings, tenant: Tenant) -> Operation[int]:
    """Open jobs are left alone: each must still end."""
    root = f"{TenantKeys(settings.prefix, tenant).root}:"
    keys = yield from scan(f"{root}*")

    def is_needed(key: str) -> bool:
        kind, _, name = key.removeprefix(root).partition(":")
        return kind in _OF_OPEN_JOBS or (kind == "request" and f"{root}job:{name}" in keys)

    removed = yield from _remove(key for key in keys if not is_needed(key))
    for flows in _batches((yield from _recorded(settings, "flow", tenant))):
        yield from ask(scripts.DROP_FLOW(settings, *flows, **kept.lives(settings)))
    for entries in _batches((yield from _recorded(settings, "entry", tenant))):
        yield from ask(scripts.DROP_ENTRIES(settings, *entries, **kept.lives(settings), with_runs=True))
    return removed


def drop_consumer_group(settings: Settings, group: str) -> Operation[int]:
    removed = 0
    for key in (stream_key(settings.prefix, stream) for stream in STREAMS):
        if (yield from ask(("EXISTS", key))):
            removed += yield from ask(("XGROUP", "DESTROY", key, checked(group, "group")))
    letters = [letter for letter in (yield from dead_letters.read_all(settings)) if letter.group == group]
    yield from dead_letters.discard(settings, letters)
    removed += len(letters)
    return removed


def _ended_jobs(keys: TenantKeys, flow_id: str) -> Operation[list[Event]]:
    events = []
    for batch in _batches((yield from scan(f"{keys.root}:outcome:*"))):
        for stored in (yield from send(*(("LINDEX", key, 0) for key in batch))):
            with suppress(ValueError):
                events += [event] if (event := Event.from_json(stored or b"")).flow_id == flow_id else []
    return events


def _recorded(settings: Settings, kind: str, tenant: Tenant) -> Operation[list[str]]:
    """The names of the tenant's flows or entries in the ledger of lua/kept.lua."""
    cursor, names, pattern = b"0", [], f"{kind}:{tenant_segment(tenant)}:*"
    while True:
        cursor, found = yield from ask(("HSCAN", kept_key(settings.prefix), cursor, "MATCH", pattern, "COUNT", 2000))
        names += [field.partition(":")[2] for field in pairs(found)]
        if cursor == b"0":
            return names


def _drop_entries(settings: Settings, tenant: Tenant, keys: Iterable[str], **options: bool) -> Operation[int]:
    removed = 0
    for names in _batches(":".join([tenant_segment(tenant), *key.split(":")[-2:]]) for key in keys):
        removed += yield from ask(scripts.DROP_ENTRIES(settings, *names, **kept.lives(settings), **options))
    return removed


def _remove(keys: Iterable[str]) -> Operation[int]:
    removed = 0
    for batch in _batches(keys):
        removed += yield from ask(("UNLINK", *batch))
    return removed


def _batches(items: Iterable[str]) -> Iterator[list[str]]:
    listed = list(items)
    return (listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH))
