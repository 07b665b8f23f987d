"""Events that a consumer group never acknowledged, and runs that no group was there for. They wait for an operator."""

import logging
from contextlib import suppress

from flow_assembler.model.base import Model
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store.keys import split_ref, stream_key
from flow_assembler.store.redis.operations import Operation, ask, batches, pairs, send
from flow_assembler.store.redis.scripts import Script

logger = logging.getLogger(__name__)

_REMOVE = Script("remove_letter")
_PAGE = 500


class DeadLetter(Model):
    id: str
    group: str  # Empty if there was none.
    deliveries: int
    event: Event


def log(group: str, ref: bytes) -> None:
    job_id = split_ref(ref.decode())[1]
    cause = f"The group {group!r} never acknowledged" if group else "No consumer group was there for"
    context = {"action": "dead_letter", "group": group, "job_id": job_id}
    logger.warning("%s the event of job %r, which is now a dead letter.", cause, job_id, extra=context)


def read_all(settings: Settings) -> Operation[list[DeadLetter]]:
    """Oldest first."""
    letters, start = [], b"-"
    while entries := (yield from ask(("XRANGE", stream_key(settings.prefix, "dead"), start, "+", "COUNT", _PAGE))):
        start = b"(" + entries[-1][0]
        for letter_id, fields in entries:
            with suppress(KeyError, ValueError):
                named = pairs(fields)
                letters.append(DeadLetter(**named | {"id": letter_id, "event": Event.from_json(named["event"])}))
    return letters


def replay(settings: Settings, letters: list[DeadLetter]) -> Operation[None]:
    for batch in batches(letters, _PAGE):
        yield from send(*(_REMOVE(settings, id=letter.id, replay=True) for letter in batch))


def discard(settings: Settings, letters: list[DeadLetter]) -> Operation[None]:
    for batch in batches(letters, _PAGE):
        yield from send(*(_REMOVE(settings, id=letter.id) for letter in batch))
