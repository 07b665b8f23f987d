"""Cached outcomes and constructed vertices. Whatever is damaged, partly evicted or of another format is a miss."""

import hashlib
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import orjson

from flow_assembler.model.base import to_json
from flow_assembler.model.construction import Construction
from flow_assembler.model.diagnostics import may_pass
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.keys import Tenant, TenantKeys, segment, tenant_segment
from flow_assembler.store.known_sources import KnownSources
from flow_assembler.store.operations import Operation, ask, compute, scan, send
from flow_assembler.version import FORMAT

_VALUE = b',"value":'
_DIGEST = re.compile(rb'"([0-9a-f]{64})"')
_HEADER_BYTES = 16 * 1024  # This holds the digests of over 200 sources.


def read_outcome(
    settings: Settings,
    tenant: Tenant,
    flow_hash: str,
    environment: str | None = None,
    *,
    renew: bool = True,
    stale_too: bool = False,
    known: KnownSources | None = None,
) -> Operation[Outcome | None]:
    """A hit renews the entry's life. With no environment given, the newest worker's is used.

    `stale_too` is for the reader of an event: it also gets a verdict that may pass, and that is too old for a hit.
    The entry itself is always read from Redis. Sources that are `known` are not.
    """
    reply = yield from ask(
        scripts.READ_ENTRY(
            settings,
            tenant=tenant_segment(tenant),
            flow_hash=segment(flow_hash, "flow_hash"),
            environment=None if environment is None else segment(environment, "environment"),
            cache_ttl=settings.if_set("cache_ttl_seconds"),
            keep_ttl=not renew,
            stale_too=stale_too,
            without_sources=known is not None,
        )
    )
    if not reply:
        return None
    if known is None:
        return (yield from compute(partial(_outcome, flow_hash, {}, *reply)))

    keys, digests = TenantKeys(settings.prefix, tenant), _digests_in(reply[0])
    texts = known.recall(keys.root, digests)
    lacking = [keys.source(digest) for digest in digests if digest not in texts]
    packed = (yield from ask(("MGET", *lacking))) if lacking else []
    outcome = yield from compute(partial(_outcome, flow_hash, dict.fromkeys(digests) | texts, reply[0], *packed))
    if lacking and outcome and outcome.graph:
        known.remember(keys.root, outcome.graph.sources)
    return outcome


def hashes_starting_with(settings: Settings, tenant: Tenant, start: str) -> Operation[set[str]]:
    keys = yield from scan(TenantKeys(settings.prefix, tenant).entry("*", f"{segment(start, 'flow_hash')}*"))
    return {key.rpartition(":")[2] for key in keys}


def environments_with(settings: Settings, tenant: Tenant, flow_hash: str) -> Operation[set[str]]:
    keys = yield from scan(TenantKeys(settings.prefix, tenant).entry("*", segment(flow_hash, "flow_hash")))
    return {key.split(":")[-2] for key in keys}


def source_digests(entry_keys: Sequence[str]) -> Operation[list[list[str]]]:
    """For each entry, the first digests of its sources. The graphs stay in Redis."""
    heads = (yield from send(*(("GETRANGE", key, 0, _HEADER_BYTES) for key in entry_keys))) if entry_keys else []
    return list(map(_digests_in, heads))


def read_source(key: str, longest: int) -> Operation[str | None]:
    """None if it is gone, damaged or longer than that."""
    (packed,) = yield from ask(("MGET", key))
    with suppress(zlib.error, UnicodeError):
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(packed or b"", longest)
        return text.decode() if unpacker.eof else None
    return None


def outcome_values(keys: TenantKeys, environment: str, outcome: Outcome) -> dict[str, bytes]:
    """What to store for an outcome. Sources repeat between flows, so each has a key of its own."""
    assert outcome.flow_hash
    sources = outcome.graph.sources if outcome.graph else {}
    graph = outcome.graph and outcome.graph.model_copy(update={"sources": {}})
    value = {"status": outcome.status, "flow_hash": outcome.flow_hash, "diagnostics": outcome.diagnostics}
    passing = {"may_pass": True} if may_pass(outcome.diagnostics) else {}
    entry = _seal(to_json(value | {"uses": outcome.uses, "graph": graph}), sources=list(sources), **passing)
    values = {keys.source(sha256): _packed(text) for sha256, text in sources.items()}
    return values | {keys.entry(environment, outcome.flow_hash): entry}


def read_constructions(
    keys: TenantKeys, environment: str, digests: Mapping[str, str]
) -> Operation[dict[str, Construction]]:
    """`digests` and the result are by vertex id."""
    if not digests:
        return {}
    stored = yield from ask(("MGET", *(keys.instance(environment, digest) for digest in digests.values())))
    # Vertices with one source mostly have one construction.
    parsed = {data: _construction(data) for data in set(stored) if data}
    return {
        vertex_id: construction
        for vertex_id, data in zip(digests, stored, strict=True)
        if (construction := parsed.get(data))
    }


def construction_values(
    keys: TenantKeys, environment: str, constructions: Mapping[str, Construction]
) -> dict[str, bytes]:
    """`constructions` are by digest."""
    # Vertices with one source mostly share one construction.
    distinct = {id(construction): construction for construction in constructions.values()}
    sealed = {identity: _seal(construction.to_json()) for identity, construction in distinct.items()}
    return {keys.instance(environment, digest): sealed[id(each)] for digest, each in constructions.items()}


@lru_cache(maxsize=256)
def _packed(source: str) -> bytes:
    return zlib.compress(source.encode())


def _seal(value: bytes, **header: object) -> bytes:
    """One JSON object. The scripts find the sources by this order of keys."""
    return b"%b%b%b}" % (to_json({"format": FORMAT, **header, "crc32": zlib.crc32(value)})[:-1], _VALUE, value)


def _unseal(data: bytes) -> Any:
    head, _, rest = data.partition(_VALUE)
    header, value = orjson.loads(head + b"}"), memoryview(rest)[:-1]
    if header.get("format") != FORMAT or header.get("crc32") != zlib.crc32(value):
        raise ValueError
    return orjson.loads(value)


def _digests_in(entry: bytes) -> list[str]:
    end = entry.find(_VALUE)
    return [digest.decode() for digest in _DIGEST.findall(entry, 0, len(entry) if end < 0 else end)]


def _outcome(flow_hash: str, known: dict[str, str | None], entry: bytes, *sources: bytes) -> Outcome | None:
    """`known` has None for a source that is among the packed `sources`, so that all keep the entry's order."""
    try:
        fields = _unseal(entry)
        if graph := fields["graph"]:
            texts = map(zlib.decompress, sources)
            graph["sources"] = known | {hashlib.sha256(text).hexdigest(): text.decode() for text in texts}
        outcome = Outcome.model_validate(fields | {"cached": True})
    except (ValueError, KeyError, TypeError, zlib.error):
        return None
    needed = {vertex.source_sha256 for vertex in outcome.graph.vertices} - {None} if outcome.graph else set()
    is_whole = outcome.graph is None or needed <= outcome.graph.sources.keys()
    return outcome if is_whole and outcome.flow_hash == flow_hash else None


def _construction(data: bytes) -> Construction | None:
    try:
        return Construction.model_validate(_unseal(data))
    except ValueError:
        return None
