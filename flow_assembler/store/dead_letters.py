"""Events that a consumer group was given several times and never acknowledged. They wait for an operator."""

import logging
from contextlib import suppress

from flow_assembler.model.base import Model
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.keys import dead_letters_key
from flow_assembler.store.operations import Operation, ask, pairs, send

logger = logging.getLogger(__name__)

_PAGE = 500


class DeadLetter(Model):
    id: str
    group: str
    deliveries: int
    event: Event


def limits(settings: Settings) -> dict[str, object]:
    return {"max_deliveries": settings.max_deliveries, "max_backlog": settings.max_backlog}


def log(group: str, job_id: str) -> None:
    logger.warning(
        "The group %r never acknowledged the event of job %r, which is now a dead letter.",
        group,
        job_id,
        extra={"action": "dead_letter", "group": group, "job_id": job_id},
    )


def collect(settings: Settings) -> Operation[None]:
    for group, job_id in (yield from ask(scripts.COLLECT_DEAD_LETTERS(settings, **limits(settings)))):
        log(group.decode(errors="replace"), job_id.decode(errors="replace"))


def read_all(settings: Settings) -> Operation[list[DeadLetter]]:
    """Oldest first."""
    letters, start = [], b"-"
    while entries := (yield from ask(("XRANGE", dead_letters_key(settings.prefix), start, "+", "COUNT", _PAGE))):
        start = b"(" + entries[-1][0]
        for letter_id, fields in entries:
            with suppress(KeyError, ValueError):
                named = pairs(fields)
                letters.append(DeadLetter(**named | {"id": letter_id, "event": Event.from_json(named["event"])}))
    return letters


def replay(settings: Settings, letters: list[DeadLetter]) -> Operation[None]:
    for start in range(0, len(letters), _PAGE):
        yield from send(*(scripts.REPLAY(settings, id=letter.id) for letter in letters[start : start + _PAGE]))


def discard(settings: Settings, letters: list[DeadLetter]) -> Operation[None]:
    for start in range(0, len(letters), _PAGE):
        yield from ask(
            ("XDEL", dead_letters_key(settings.prefix), *(each.id for each in letters[start : start + _PAGE]))
        )
