"""What has no TTL, so that Redis cannot evict it: pointers, latest graphs, and what unacknowledged runs need.

The workers remove these themselves, when their time is up or when they pass their share of memory.
"""

from collections.abc import Collection

from flow_assembler.model.diagnostics import may_pass
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.operations import Operation, ask

_MOST_STEPS = 20
_WALK_REST_SECONDS = 60


def lives(settings: Settings) -> dict[str, int]:
    """The options of every script that places an entry."""
    return {
        "cache_ttl": settings.cache_ttl_seconds,
        "draft_ttl": settings.draft_ttl_seconds,
        "pointer_ttl": settings.pointer_ttl_seconds,
        "request_ttl": settings.request_ttl_seconds,
    }


def finish_options(settings: Settings, event: Event, instances: Collection[str]) -> dict[str, object]:
    """What finish.lua needs to know of an event, so that it need not decode it."""
    has_entry = event.flow_hash and event.status in ("assembled", "rejected")
    return lives(settings) | {
        "fault_ttl": settings.fault_ttl_seconds,
        "entry": f"{event.environment}:{event.flow_hash}" if has_entry else None,
        "is_hit": event.cached or None,
        "may_pass": may_pass(event.diagnostics) or None,
        "instances": (event.flow_id and " ".join(f"{event.environment}:{digest}" for digest in instances)) or None,
    }


def tidy(settings: Settings, *, unless_within: float = 0) -> Operation[bool]:
    """False if another worker has done it within so many seconds."""
    for step in range(_MOST_STEPS):
        options = {"max_memory": settings.redis_memory_bytes, "rest_ms": 0 if step else unless_within * 1000}
        progress = yield from ask(scripts.TIDY(settings, **lives(settings), **options))
        if progress != b"more":
            return bool(progress == b"done")
    return True


def adopt(settings: Settings) -> Operation[None]:
    """Goes on with the walk that finds the pointers and graphs to which release 0.1 gave a TTL."""
    for _ in range(_MOST_STEPS):
        if not (yield from ask(scripts.ADOPT(settings, **lives(settings), rest_seconds=_WALK_REST_SECONDS))):
            return
