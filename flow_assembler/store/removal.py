"""Removes a flow, a tenant or a consumer group. Open jobs are left alone: each must still end."""

from collections.abc import Iterable

from flow_assembler.settings import Settings
from flow_assembler.store import dead_letters, jobs, scripts
from flow_assembler.store.keys import STREAMS, Name, Tenant, TenantKeys, checked, segment, stream_key
from flow_assembler.store.operations import Operation, ask, scan

_OF_OPEN_JOBS = ("job", "payload", "flight", "dropped")


def drop_hash(settings: Settings, flow_hash: str, tenant: Tenant) -> Operation[int]:
    """The entries of all environments. Each of these calls returns how many things it removed."""
    pattern = TenantKeys(settings.prefix, tenant).entry("*", segment(flow_hash, "flow_hash"))
    return (yield from _remove((yield from scan(pattern))))


def drop_flow(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """The pointer, and the entries of its hash in all environments."""
    event = yield from jobs.latest(settings, flow_id, tenant)
    entries = (yield from drop_hash(settings, event.flow_hash, tenant)) if event and event.flow_hash else 0
    return entries + (yield from drop_latest(settings, flow_id, tenant))


def drop_latest(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[int]:
    """The pointer and the one entry that it names, which takes no walk over the keys."""
    root = TenantKeys(settings.prefix, tenant).root
    removed: int = yield from ask(scripts.DROP_FLOW(settings, root=root, flow=segment(flow_id, "flow_id")))
    return removed


def drop_tenant(settings: Settings, tenant: Tenant) -> Operation[int]:
    root = f"{TenantKeys(settings.prefix, tenant).root}:"
    keys = yield from scan(f"{root}*")

    def is_needed(key: str) -> bool:
        kind, _, name = key.removeprefix(root).partition(":")
        return kind in _OF_OPEN_JOBS or (kind == "request" and f"{root}job:{name}" in keys)

    return (yield from _remove(key for key in keys if not is_needed(key)))


def drop_consumer_group(settings: Settings, group: str) -> Operation[int]:
    removed = 0
    for key in (stream_key(settings.prefix, stream) for stream in STREAMS):
        if (yield from ask(("EXISTS", key))):
            removed += yield from ask(("XGROUP", "DESTROY", key, checked(group, "group")))
    letters = [letter for letter in (yield from dead_letters.read_all(settings)) if letter.group == group]
    yield from dead_letters.discard(settings, letters)
    removed += len(letters)
    return removed


def _remove(keys: Iterable[str]) -> Operation[int]:
    listed, removed = list(keys), 0
    for start in range(0, len(listed), 1000):
        removed += yield from ask(("UNLINK", *listed[start : start + 1000]))
    return removed
