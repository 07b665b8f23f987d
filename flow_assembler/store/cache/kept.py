"""What has no TTL, so that Redis cannot evict it: pointers, latest graphs, and what unacknowledged runs need.

The workers remove these themselves, when their time is up or when they pass their share of memory.
"""

from flow_assembler.settings import Settings
from flow_assembler.store.redis.operations import Operation, ask
from flow_assembler.store.redis.scripts import Script

_TIDY = Script("tidy")
_MOST_STEPS = 20


def tidy(settings: Settings, *, unless_within: float = 0) -> Operation[None]:
    """Does nothing if another worker has done it within so many seconds."""
    for step in range(_MOST_STEPS):
        rest_ms = 0 if step else unless_within * 1000
        if not (yield from ask(_TIDY(settings, max_memory=settings.redis_memory_bytes, rest_ms=rest_ms))):
            return
