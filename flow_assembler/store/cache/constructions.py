"""What constructing each vertex showed, for a later assembly to reuse. Whatever is damaged is constructed again."""

from collections.abc import Mapping

from flow_assembler.model.construction import Construction
from flow_assembler.store.cache import frames
from flow_assembler.store.keys import TenantKeys
from flow_assembler.store.redis.operations import Operation, ask


def read_constructions(
    keys: TenantKeys, environment: str, digests: Mapping[str, str]
) -> Operation[dict[str, Construction]]:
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


def construction_values(
    keys: TenantKeys, environment: str, constructions: Mapping[str, Construction]
) -> dict[str, bytes]:
    """The keys and values to store. `constructions` are by digest."""
    distinct = {id(construction): construction for construction in constructions.values()}
    packed = {identity: frames.pack(construction) for identity, construction in distinct.items()}
    return {keys.construction(environment, digest): packed[id(each)] for digest, each in constructions.items()}


def _construction(frame: bytes) -> Construction | None:
    try:
        return Construction.model_validate(frames.unpack(frame))
    except ValueError:
        return None
