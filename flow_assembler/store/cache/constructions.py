"""What constructing each vertex showed, for a later assembly to reuse. Whatever is damaged is constructed again."""

from collections.abc import Mapping

from flow_assembler.model.construction import Construction
from flow_assembler.store.cache import frames
from flow_assembler.store.keys import TenantKeys
from flow_assembler.store.redis.operations import Operation, ask


def read_records(keys: TenantKeys, environment: str, digests: Mapping[str, str]) -> Operation[dict[str, Construction]]:
    """`digests` and the result are by vertex id."""
    if not digests:
        return {}
    stored = yield from ask(("MGET", *(keys.construction(environment, digest) for digest in digests.values())))
    # Vertices with one source mostly have one construction.
    parsed = {frame: _construction(frame) for frame in set(stored) if frame}
    return {
        vertex_id: construction
        for vertex_id, frame in zip(digests, stored, strict=True)
        if (construction := parsed.get(frame))
    }


def records(
    keys: TenantKeys, environment: str, digests: Mapping[str, str], made: Mapping[str, Construction]
) -> dict[str, bytes]:
    """The keys and values to store, for those that hold for any flow. A fault may pass, so it is made again."""
    if not digests or any(each.patched_runtime for each in made.values()):
        return {}
    distinct = {id(each): each for each in made.values() if not (each.is_faulty or each.looked_around)}
    packed = {identity: frames.pack(each) for identity, each in distinct.items()}
    return {
        keys.construction(environment, digests[vertex_id]): packed[id(each)]
        for vertex_id, each in made.items()
        if id(each) in packed
    }


def _construction(frame: bytes) -> Construction | None:
    try:
        return Construction.model_validate(frames.unpack(frame))
    except ValueError:
        return None
