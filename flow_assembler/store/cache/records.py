"""Each vertex's record, for a later assembly to reuse. Whatever is damaged is made again."""

from collections.abc import Callable, Mapping
from functools import cache

from flow_assembler.model.records import Record, Verdict
from flow_assembler.settings import Settings
from flow_assembler.store.cache import frames
from flow_assembler.store.keys import TenantKeys
from flow_assembler.store.redis.operations import Operation, ask
from flow_assembler.store.redis.scripts import Script

_KEEP = Script("keep_records")
_LARGEST_BYTES = 256 * 1024  # Records pass through Lua, which copies them.


def read_records(keys: TenantKeys, environment: str, digests: Mapping[str, str]) -> Operation[dict[str, Record]]:
    """`digests` and the result are by vertex id."""
    if not digests:
        return {}
    stored = yield from ask(("MGET", *(keys.record(environment, digest) for digest in digests.values())))
    read_verdict = cache(Verdict.from_json)  # Vertices with one source mostly have one.
    found = ((key, _record(frame, read_verdict)) for key, frame in zip(digests, stored, strict=True) if frame)
    return {vertex_id: record for vertex_id, record in found if record}


def pack_records(environment: str, digests: Mapping[str, str], made: Mapping[str, Record]) -> dict[str, bytes]:
    """By their names, those that hold for any flow. A fault may pass, so it is met again."""
    tried = {key: each.verdict.construction for key, each in made.items() if each.verdict.construction}
    if not digests or any(each.patched_runtime for each in tried.values()):
        return {}
    sound = (key for key, each in tried.items() if not (each.is_faulty or each.looked_around))
    packed = {f"{environment}:{digests[key]}": frames.pack(made[key].verdict, made[key].written) for key in sound}
    return {name: frame for name, frame in packed.items() if len(frame) <= _LARGEST_BYTES}


def keep_records(settings: Settings, job_ref: str, packed: Mapping[str, bytes]) -> Operation[None]:
    if packed:
        yield from ask(_KEEP(settings, *(each for pair in packed.items() for each in pair), ref=job_ref))


def _record(frame: bytes, read_verdict: Callable[[bytes], Verdict]) -> Record | None:
    try:
        line, vertex = frames.split(frame)
        return Record(read_verdict(line), vertex)
    except ValueError:
        return None
