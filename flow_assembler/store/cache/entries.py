"""Cached outcomes. Whatever is damaged is a miss. lua/includes/entries.lua says how long each lives."""

from functools import partial

import orjson

from flow_assembler.model.graph import Json
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import Settings
from flow_assembler.store.cache import frames, sources
from flow_assembler.store.keys import Tenant, TenantKeys, segment, tenant_segment
from flow_assembler.store.redis.operations import Operation, ask, compute, scan
from flow_assembler.store.redis.scripts import Script

_READ = Script("read_entry")
_OF_ONE_CALL = ("name", "cached")


def pack_outcome(outcome: Outcome, graph: Json | None) -> bytes:
    fields = {name: value for name, value in vars(outcome).items() if name not in _OF_ONE_CALL}
    return pack_fields(fields | {"graph": graph})


def pack_fields(outcome: Json) -> bytes:
    """The sources follow the JSON, which has their sizes."""
    if not (graph := outcome.get("graph")):
        return frames.pack(outcome)
    packed = {sha256: sources.pack(text) for sha256, text in graph["sources"].items()}
    sizes = {sha256: len(data) for sha256, data in packed.items()}
    return frames.pack(outcome | {"graph": graph | {"sources": sizes}}, b"".join(packed.values()))


def read_outcome(
    settings: Settings,
    tenant: Tenant,
    flow_hash: str,
    environment: str | None = None,
    *,
    renew: bool = True,
    stale_too: bool = False,
) -> Operation[Outcome | None]:
    """A hit renews the entry's life. With no environment given, the newest worker's is used.

    `stale_too` is for the reader of an event: it also gets a verdict that may pass, and that is too old for a hit.
    """
    command = _READ(
        settings,
        tenant=tenant_segment(tenant),
        flow_hash=segment(flow_hash, "flow_hash"),
        environment=None if environment is None else segment(environment, "environment"),
        renew=renew,
        stale_too=stale_too,
    )
    frame = yield from ask(command)
    if isinstance(frame, list):
        key, length = frame
        frame = yield from ask(("HGET", key, "outcome"), reply_bytes=length)
    return (yield from compute(partial(_outcome, flow_hash, frame))) if frame else None


def hashes_starting_with(settings: Settings, tenant: Tenant, start: str) -> Operation[set[str]]:
    keys = yield from scan(TenantKeys(settings.prefix, tenant).entry("*", f"{segment(start, 'flow_hash')}*"))
    return {key.rpartition(":")[2] for key in keys}


def environments_with(settings: Settings, tenant: Tenant, flow_hash: str) -> Operation[set[str]]:
    keys = yield from scan(TenantKeys(settings.prefix, tenant).entry("*", segment(flow_hash, "flow_hash")))
    return {key.split(":")[-2] for key in keys}


def _outcome(flow_hash: str, frame: bytes) -> Outcome | None:
    try:
        line, rest = frames.split(frame)
        fields, end = orjson.loads(line), 0
        texts = fields["graph"]["sources"] if fields.get("graph") else {}
        for sha256, size in texts.items():
            texts[sha256], end = sources.unpack(rest[end : end + size]), end + size
        outcome = Outcome.model_validate(fields | {"cached": True})
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
    return outcome if outcome.flow_hash == flow_hash else None
