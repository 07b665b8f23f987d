"""An idle slot makes the records of parts of another slot's large flow, for as long as no job waits for it."""

import logging
from contextlib import suppress
from functools import partial

from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.timings import Stopwatch
from flow_assembler.recording import make_records
from flow_assembler.store.cache.records import keep_records, pack_records
from flow_assembler.store.jobs import offers
from tasks.slot import Slot

logger = logging.getLogger(__name__)

# Most parts end well within this. To give one up costs the child, so it is no way to shorten a brief wait.
_ASK_EVERY_SECONDS = 1


def help_with(slot: Slot, ref: str, token: str, invitation: int) -> None:
    settings, run = slot.settings, slot.connection.run
    offer, parts = offers.Offer(ref, token, slot.environment), 0
    with suppress(UnavailableError, _CalledAwayError):  # The job makes whichever records it does not find.
        part = run(offers.take_back(settings, offer, invitation, slot.settings.queues))
        while part:
            construct = partial(slot.isolator.construct, tenant=offer.tenant, clock=_Clock(slot, offer))
            made = make_records(part, settings, construct, Stopwatch())
            slot.note_progress()
            parts += 1
            run(keep_records(settings, ref, pack_records(slot.environment, part.digests, made)))
            part = run(offers.take_back(settings, offer, invitation, settings.queues, has_done=True))
    context = {"action": "job_helped", "job_id": ref.partition(":")[2], "tenant": offer.tenant, "parts": parts}
    logger.debug("Made the records of %d parts of another slot's flow.", parts, extra=context)


class _CalledAwayError(Exception):
    """The offer has ended, or a job waits for this slot."""


class _Clock(JobClock):
    """The isolator reads its clock throughout a wait, and ends the child if that raises."""

    def __init__(self, slot: Slot, offer: offers.Offer) -> None:
        super().__init__(slot.settings)
        self._slot, self._offer, self._asked_at = slot, offer, 0.0

    def now(self) -> float:
        now, slot = super().now(), self._slot
        if now - self._asked_at >= _ASK_EVERY_SECONDS:
            self._asked_at = now
            slot.note_progress()
            if slot.connection.run(offers.standing(slot.settings, self._offer, slot.settings.queues)) != "free":
                raise _CalledAwayError
        return now
