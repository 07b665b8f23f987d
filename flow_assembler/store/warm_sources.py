"""The sources that a Langflow process compiles ahead: those that it ran lately, and those of new events."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store import cache
from flow_assembler.store.keys import TenantKeys, langflow_key, stream_key, tenants_root
from flow_assembler.store.operations import Operation, ask, pairs, scan, send

_MOST_REMEMBERED = 2000


def record_use(settings: Settings, digests: Collection[str]) -> Operation[None]:
    key, now = langflow_key(settings.prefix, "sources"), time.time()
    yield from send(
        ("MULTI",),
        ("ZADD", key, *(part for digest in digests for part in (now, digest))),
        ("ZREMRANGEBYRANK", key, 0, -_MOST_REMEMBERED - 1),
        ("EXPIRE", key, settings.pointer_ttl_seconds),
        ("EXEC",),
    )


def recently_used(settings: Settings) -> Operation[dict[str, str]]:
    """Each source's key by its digest, the latest first. A source that no worker has cached is left out."""
    used = yield from ask(("ZREVRANGE", langflow_key(settings.prefix, "sources"), 0, -1))
    found = (yield from scan(f"{tenants_root(settings.prefix)}*:source:*")) if used else ()
    keys = {key.rpartition(":")[2]: key for key in found}
    return {digest: keys[digest] for digest in map(bytes.decode, used) if digest in keys}


def newest_events(settings: Settings, count: int) -> Operation[tuple[bytes, list[Event]]]:
    """The latest first, and the position from which `events_after` goes on."""
    entries = yield from ask(("XREVRANGE", stream_key(settings.prefix, "assembled"), "+", "-", "COUNT", count))
    return entries[0][0] if entries else b"0", _events(entries)


def events_after(settings: Settings, position: bytes, count: int) -> Operation[tuple[bytes, list[Event]]]:
    """Waits a little for one. It joins no consumer group, so it never holds back a stream."""
    wait = max(int(settings.redis_timeout_seconds * 500), 1)
    key = stream_key(settings.prefix, "assembled")
    reply = yield from ask(("XREAD", "COUNT", count, "BLOCK", wait, "STREAMS", key, position))
    entries = reply[0][1] if reply else []
    return entries[-1][0] if entries else position, _events(entries)


def sources_of(settings: Settings, events: Iterable[Event]) -> Operation[dict[str, str]]:
    """Each source's key by its digest. The graphs stay in Redis."""
    entries = {
        (keys := TenantKeys(settings.prefix, event.tenant)).entry(event.environment, event.flow_hash): keys
        for event in events
        if event.flow_hash
    }
    digests = yield from cache.source_digests(list(entries))
    return {
        digest: keys.source(digest) for keys, named in zip(entries.values(), digests, strict=True) for digest in named
    }


def _events(entries: list[tuple[bytes, list[bytes]]]) -> list[Event]:
    events = []
    for _, fields in entries:
        with suppress(KeyError, ValueError):
            events.append(Event.from_json(pairs(fields)["event"]))
    return events
