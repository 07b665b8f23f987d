"""A job's offer of its parts to idle slots. If Redis refuses any of this, the job goes on alone."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.records import Part
from flow_assembler.store.jobs import offers
from flow_assembler.store.jobs.work import Job
from flow_assembler.store.redis.operations import Deadline
from tasks.slot import Slot

# How long the job waits for the parts that are out, in multiples of its own last part's time.
_PATIENCE = 2
_LONGEST_BLOCK_SECONDS = 0.5


class Offering:
    def __init__(self, slot: Slot, job: Job, parts: Sequence[Part]) -> None:
        self._settings, self._run, self._parts = slot.settings, slot.connection.run, parts
        self._offer, self._invitations = offers.Offer(job.ref, job.token, slot.environment), 0

    def __enter__(self) -> Self:
        settings, parts = self._settings, self._parts
        with suppress(UnavailableError):
            slots = self._run(offers.count_slots(settings, self._offer.environment)) if len(parts) > 1 else 0
            self._invitations = max(min(slots - ("large" in settings.queues), len(parts) - 1), 0)
            if self._invitations:
                self._run(offers.open_offer(settings, self._offer, parts, self._invitations))
        return self

    def __exit__(self, *_: object) -> None:
        if self._invitations:
            with suppress(UnavailableError):  # Its keys expire.
                self._run(offers.close_offer(self._settings, self._offer, self._invitations))

    def own_parts(self) -> Iterator[Part]:
        """Those that no helper has taken. It ends once the helpers have done theirs, or are late."""
        part_seconds = _LONGEST_BLOCK_SECONDS
        with suppress(UnavailableError):
            for number, part in enumerate(self._parts):
                if self._invitations and not self._run(offers.take_front(self._settings, self._offer)):
                    self._await(len(self._parts) - number, Deadline(_PATIENCE * part_seconds))
                    return
                began = time.monotonic()
                yield part
                part_seconds = time.monotonic() - began

    def _await(self, parts: int, last_call: Deadline) -> None:
        while parts > 0 and not last_call.has_passed:
            seconds = last_call.within(min(_LONGEST_BLOCK_SECONDS, self._settings.redis_timeout_seconds / 2))
            parts -= self._run(offers.await_done(self._settings, self._offer, parts, seconds))
