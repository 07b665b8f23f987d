"""Constructs a large flow part by part, and offers the parts to idle slots meanwhile.

The job goes through all its parts in order, and takes a helper's reply in place of constructing one. So it ends as it
would have alone, and a part whose helper has died or is slow needs no lease: the job constructs it when it gets there.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from flow_assembler.assembly import vertices_with_code
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.model.construction import Construction
from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.graph import Graph
from flow_assembler.pipeline.parts import cut
from flow_assembler.settings import Settings
from flow_assembler.store.jobs import offers
from flow_assembler.store.jobs.work import Job
from flow_assembler.store.redis.operations import Deadline
from tasks.slot import Slot

_FEWEST_PARTS = 4
# How long the job waits for the parts that are out, in multiples of its own last part's time.
_PATIENCE = 2
_LONGEST_BLOCK_SECONDS = 0.5


def is_worth_cutting(graph: Graph, settings: Settings) -> bool:
    return settings.reuse_instances and len(graph.vertices) >= _FEWEST_PARTS * settings.part_vertices


def is_sound(constructions: Mapping[str, Construction]) -> bool:
    """No constructor has failed, looked for what a part lacks, or done something that reaches the vertices after it."""
    return not any(each.is_faulty or each.looked_around or each.patched_runtime for each in constructions.values())


def construct_in_parts(
    slot: Slot, job: Job, graph: Graph, vertex_ids: Sequence[str], clock: JobClock
) -> tuple[dict[str, Construction], int] | None:
    """The constructions, and how many of them helpers made.

    None if a constructor is at fault. That may be due to what its part lacks, so the whole flow has to decide.
    """
    parts = cut(graph, vertex_ids, slot.settings.part_vertices)
    constructions: dict[str, Construction] = {}
    shared, helpers = 0, _Helpers(slot, job)
    try:
        helpers.invite(parts)
        for number, part in enumerate(parts):
            own, replied = vertices_with_code(part), helpers.reply_to(number)
            if helpers.have_met_fault:
                return None
            if replied:
                constructions.update(zip(own, replied, strict=True))
                shared += len(own)
                continue
            began = time.monotonic()
            made = slot.isolator.construct(part, own, job.tenant, clock)
            helpers.part_seconds = time.monotonic() - began
            constructions |= made
            if any(each.has_no_verdict for each in made.values()):  # A hang is not to be waited out twice.
                break
            if not is_sound(made):
                return None
    finally:
        helpers.dismiss()
    return constructions, shared


class _Helpers:
    """The job's side of its offer. If Redis refuses any of this, the job goes on alone."""

    def __init__(self, slot: Slot, job: Job) -> None:
        self._settings, self._run = slot.settings, slot.connection.run
        self._offer = offers.Offer(job.ref, job.token, slot.environment)
        self._invitations = 0
        self._is_open = False
        self._replies: offers.Replies = {}
        self._last_call: Deadline | None = None  # Set once the job has come to a part that a helper has taken.
        self.part_seconds = _LONGEST_BLOCK_SECONDS

    @property
    def have_met_fault(self) -> bool:
        return None in self._replies.values()

    def invite(self, parts: Sequence[Graph]) -> None:
        with suppress(UnavailableError):
            slots = self._run(offers.count_slots(self._settings, self._offer.environment)) if len(parts) > 1 else 0
            self._invitations = min(slots - ("large" in self._settings.queues), len(parts) - 1)
            if self._invitations > 0:
                self._is_open = True
                self._run(offers.open_offer(self._settings, self._offer, parts, self._invitations))

    def reply_to(self, number: int) -> list[Construction] | None:
        """None if the part is the job's own to construct."""
        try:
            if self._is_open and not self._last_call:
                was_there, replies = self._run(offers.take_front(self._settings, self._offer))
                self._replies |= replies
                if was_there:
                    return None
                self._last_call = Deadline(_PATIENCE * self.part_seconds)
            while self._is_open and self._last_call and number not in self._replies and not self.have_met_fault:
                if self._last_call.has_passed:  # The replies that come from now on still count.
                    self._replies |= self._run(offers.take_front(self._settings, self._offer))[1]
                    break
                seconds = self._last_call.within(min(_LONGEST_BLOCK_SECONDS, self._settings.redis_timeout_seconds / 2))
                self._replies |= self._run(offers.await_reply(self._settings, self._offer, seconds))
        except UnavailableError:
            self.dismiss()
        return self._replies.get(number)

    def dismiss(self) -> None:
        if self._is_open:
            self._is_open = False
            with suppress(UnavailableError):  # Its keys expire.
                self._run(offers.close_offer(self._settings, self._offer, self._invitations))
