"""Gets each vertex's construction: found in the cache, made by an idle slot, or made here.

A record is kept under the digest of all that its constructor was given. So it holds for any flow and any slot, unless
the constructor looked beyond that, or something reached it from another vertex.
"""

from collections.abc import Iterable

from flow_assembler.assembly import vertices_with_code
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.model.construction import Construction
from flow_assembler.model.graph import Graph
from flow_assembler.pipeline.parts import cut, digests_of
from flow_assembler.store.cache import constructions
from flow_assembler.store.jobs.work import Job
from tasks.offering import Offering
from tasks.slot import Slot

_FEWEST_PARTS = 4


class Records:
    """Serves one job, and then says what it did."""

    def __init__(self, slot: Slot, job: Job) -> None:
        self._slot, self._job, self._clock = slot, job, JobClock(slot.settings)
        self.digests: dict[str, str] = {}
        self.reused: dict[str, Construction] = {}
        self.shared: dict[str, Construction] = {}
        self.own: dict[str, Construction] = {}

    def __call__(self, graph: Graph) -> dict[str, Construction]:
        settings, wanted = self._slot.settings, vertices_with_code(graph)
        self.digests = digests_of(graph) if settings.reuse_instances else {}
        self.reused = self._look_up(self.digests)
        if is_cut := len(self.digests) >= _FEWEST_PARTS * settings.part_vertices:
            self._construct_in_parts(graph)
        if not self._is_stopped:
            found = self._found
            self._construct(graph, [each for each in wanted if each not in found or found[each].looked_around])
        if self._is_stopped and (is_cut or self.reused) and not any(each.has_no_verdict for each in self.own.values()):
            self.reused, self.shared, self.own = {}, {}, {}  # A patch reaches the vertices after it.
            self._construct(graph, wanted)
        return self._found

    def to_cache(self) -> dict[str, bytes]:
        return constructions.records(self._job.keys, self._slot.environment, self.digests, self.own)

    @property
    def _found(self) -> dict[str, Construction]:
        return self.reused | self.shared | self.own

    @property
    def _is_stopped(self) -> bool:
        return any(each.stops_others for each in self.own.values())

    def _construct_in_parts(self, graph: Graph) -> None:
        """The job takes the parts from the front, so the first hang or crash is the one that it would meet alone."""
        size = self._slot.settings.part_vertices
        with Offering(self._slot, self._job, cut(graph, self._missing(), size), self.digests) as offering:
            if not self._construct_each(offering.own_parts()):
                return
        self.shared = self._look_up(self._missing())
        # A helper's part needs no lease: whatever is late, lost or faulty is made here.
        self._construct_each(cut(graph, self._missing(), size))

    def _construct_each(self, parts: Iterable[Graph]) -> bool:
        made = (self._construct(part, vertices_with_code(part)) for part in parts)
        return not any(each.stops_others for part in made for each in part.values())

    def _construct(self, graph: Graph, vertex_ids: list[str]) -> dict[str, Construction]:
        made = self._slot.isolator.construct(graph, vertex_ids, self._job.tenant, self._clock)
        self.own |= made
        return made

    def _missing(self) -> list[str]:
        found = self._found
        return [each for each in self.digests if each not in found]

    def _look_up(self, vertex_ids: Iterable[str]) -> dict[str, Construction]:
        digests = {each: self.digests[each] for each in vertex_ids}
        return self._slot.connection.run(constructions.read_records(self._job.keys, self._slot.environment, digests))
