"""Brings what format 1 stored up to date, once. Nothing else knows that format.

Until the state hash has the marker `format`, every script refuses to run. Whoever meets that refusal goes on with the
migration, from the position that the state hash has, so no call sees it half done and no crash loses a step.
"""

import zlib
from functools import partial
from itertools import pairwise
from typing import Any

import orjson

from flow_assembler.model.errors import RedisRefusedError, RedisUnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store.cache import entries
from flow_assembler.store.keys import STREAMS, stream_key, tenants_root
from flow_assembler.store.redis import faults
from flow_assembler.store.redis.operations import Deadline, Operation, ask, compute
from flow_assembler.store.redis.scripts import Script
from flow_assembler.version import FORMAT

NEEDED = "OTHERFORMAT"  # The code of that refusal.

_STEP = Script("migrate")
# The first two and the last walk over the tenants' keys, and the others over a stream. See migrate.lua.
_PHASES = ("values", "holders", *STREAMS, "dead", "leftovers")
_BATCH = 200
_SECONDS_AT_A_TIME = 2


def advance(settings: Settings) -> Operation[None]:
    """Raises `RedisUnavailableError` if it is not done after a short while."""
    deadline, redis = Deadline(_SECONDS_AT_A_TIME), faults.redis_at(settings)
    while True:
        stored, position = yield from ask(("HMGET", f"{settings.prefix}:state", "format", "migration"))
        if stored == str(FORMAT).encode():
            return
        if stored:
            raise RedisRefusedError(f"{redis} holds data of a later release. Upgrade flow-assembler.")
        if deadline.has_passed:
            raise RedisUnavailableError(f"{redis} is being migrated to format {FORMAT}. Try again shortly.")
        if not (yield from step(settings, (position or b"").decode())):
            raise RedisUnavailableError(
                f"{redis} cannot be migrated to format {FORMAT} while workers of an earlier release run. Stop them."
            )


def step(settings: Settings, position: str) -> Operation[bool]:
    phase, cursor = position.split() if position else (_PHASES[0], "0")
    if phase in (*STREAMS, "dead"):
        found = yield from ask(("XRANGE", stream_key(settings.prefix, phase), f"({cursor}", "+", "COUNT", _BATCH))
        names = [event_id.decode() for event_id, _ in found]
        cursor = names[-1] if names else "0"
    else:
        reached, found = yield from ask(("SCAN", cursor, "MATCH", f"{tenants_root(settings.prefix)}*", "COUNT", _BATCH))
        names, cursor = [key.decode(errors="replace") for key in found], reached.decode()

    values, may_pass = [], dict[str, bool]()
    for key in names if phase == "values" else ():
        values.append((yield from _new_value(settings, key, may_pass)))
    following = dict(pairwise(_PHASES)).get(phase) if cursor == "0" else phase
    options = {"from": position, "to": following and f"{following} {cursor}", "phase": phase, "names": names}
    return (yield from ask(_STEP(settings, *values, may_pass=may_pass, any_format=True, **options))) is not None


def _new_value(settings: Settings, key: str, may_pass: dict[str, bool]) -> Operation[bytes]:
    """Empty if the key needs none, or is damaged. Notes the entry's name in `may_pass` if it is such a rejection."""
    root = tenants_root(settings.prefix)
    tenant, kind, name = [*key.removeprefix(root).split(":", 2), "", ""][:3]
    if kind != "entry":
        return b""
    try:
        header, value = _unseal((yield from ask(("MGET", key)))[0] or b"")
        if header.get("may_pass"):
            may_pass[f"{tenant}:{name}"] = True
        if digests := header.get("sources"):
            packed = yield from ask(("MGET", *(f"{root}{tenant}:source:{digest}" for digest in digests)))
            value["graph"]["sources"] = {
                digest: zlib.decompress(source).decode() for digest, source in zip(digests, packed, strict=True)
            }
    except (ValueError, KeyError, TypeError, zlib.error):
        return b""
    return (yield from compute(partial(entries.pack_fields, value)))


def _unseal(data: bytes) -> tuple[Any, Any]:
    """Format 1 has one JSON object, whose last key is `value`."""
    head, _, rest = data.partition(b',"value":')
    header = orjson.loads(head + b"}")
    if header["crc32"] != zlib.crc32(rest[:-1]):
        raise ValueError
    return header, orjson.loads(rest[:-1])
