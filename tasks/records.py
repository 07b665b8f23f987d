"""Gets each vertex's record: found in the cache, made by an idle slot, or made here.

A record holds for any flow and any slot, unless its constructor looked beyond its unit, or something reached that from
another vertex.
"""

from collections.abc import Iterable
from functools import partial

from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.model.construction import Construction
from flow_assembler.model.records import Part, Record
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline.units import Units
from flow_assembler.recording import make_records
from flow_assembler.store.cache.records import keep_records, pack_records, read_records
from flow_assembler.store.jobs.work import Job
from tasks.offering import Offering
from tasks.slot import Slot

_FEWEST_PARTS = 4


class Records:
    """Serves one job, and then says what it did."""

    def __init__(self, slot: Slot, job: Job, watch: Stopwatch) -> None:
        self._slot, self._job, self._watch = slot, job, watch
        self._construct = partial(slot.isolator.construct, tenant=job.tenant, clock=JobClock(slot.settings))
        self.digests: dict[str, str] = {}
        self.reused: dict[str, Record] = {}
        self.shared: dict[str, Record] = {}
        self.own: dict[str, Record] = {}
        self._is_stopped = False

    def __call__(self, units: Units) -> dict[str, Record]:
        settings = self._slot.settings
        if not units.may_run:
            return make_records(units.whole(units.digests), settings, None, self._watch)
        self.digests = units.digests if settings.reuse_instances else {}
        self.reused = self._look_up(self.digests)
        if self._is_large:
            self._make_in_parts(units)
            wanted = [] if self._is_stopped else [key for key, each in self.constructed.items() if each.looked_around]
        else:
            wanted = [key for key in units.digests if key not in self.reused]
        if wanted:
            self._make(units.whole(wanted))
        if (
            self._is_stopped
            and (self._is_large or self.reused)
            and not any(each.has_no_verdict for each in self.constructed.values())
        ):
            self.reused, self.shared, self.own, self._is_stopped = {}, {}, {}, False  # A patch reaches later vertices.
            self._make(units.whole(units.digests))
        return self.reused | self.shared | self.own

    @property
    def constructed(self) -> dict[str, Construction]:
        """By this slot."""
        tried = {key: each.verdict.construction for key, each in self.own.items()}
        return {key: each for key, each in tried.items() if each and not each.lacks_code}

    @property
    def _is_large(self) -> bool:
        return len(self.digests) >= _FEWEST_PARTS * self._slot.settings.part_vertices

    def to_cache(self) -> dict[str, bytes]:
        """A large flow's are stored already."""
        return {} if self._is_large else pack_records(self._slot.environment, self.digests, self.own)

    def _make_in_parts(self, units: Units) -> None:
        """The job takes the parts from the front, so the first hang or crash is the one that it would meet alone."""
        size, missing = self._slot.settings.part_vertices, self._missing()
        if len(missing) >= _FEWEST_PARTS * size:
            with Offering(self._slot, self._job, list(units.cut(missing, size))) as offering:
                for part in offering.own_parts():
                    self._make(part)
                    if self._is_stopped:
                        break
            self.shared = {} if self._is_stopped else self._look_up(self._missing())
        # A helper's part needs no lease: whatever is late, lost or faulty is made here.
        for part in units.cut(self._missing(), _FEWEST_PARTS * size):
            self._make(part)

    def _make(self, part: Part) -> None:
        construct = None if self._is_stopped else self._construct
        made = make_records(part, self._slot.settings, construct, self._watch)
        self._is_stopped |= any(each.construction and each.construction.stops_others for each, _ in made.values())
        if self._is_large:  # Written out, its vertices take a fraction of the memory.
            made = {key: Record(each.verdict, each.written) for key, each in made.items()}
            packed = pack_records(self._slot.environment, self.digests, made)
            self._slot.connection.run(keep_records(self._slot.settings, self._job.ref, packed))
            self._watch.lap("pack")
        self.own |= made

    def _missing(self) -> list[str]:
        return [key for key in self.digests if not (key in self.reused or key in self.shared or key in self.own)]

    def _look_up(self, vertex_ids: Iterable[str]) -> dict[str, Record]:
        digests = {each: self.digests[each] for each in vertex_ids}
        found = self._slot.connection.run(read_records(self._job.keys, self._slot.environment, digests))
        self._watch.lap("records")
        return found
