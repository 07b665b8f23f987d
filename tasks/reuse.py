"""Constructs only the vertices that no earlier job of this tenant and environment has constructed."""

import hashlib
from collections import defaultdict

from flow_assembler.assembly import vertices_with_code
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.model.base import to_json
from flow_assembler.model.construction import Construction
from flow_assembler.model.graph import Graph
from flow_assembler.store.cache import constructions
from flow_assembler.store.jobs.work import Job
from tasks.parts import construct_in_parts, is_worth_cutting
from tasks.slot import Slot


class ReusingInstantiator:
    """Serves one job, and then says what it did."""

    def __init__(self, slot: Slot, job: Job) -> None:
        self._slot, self._job = slot, job
        self.instantiated = self.reused = self.shared = 0
        self.to_cache: dict[str, bytes] = {}
        self.digests: list[str] = []

    def __call__(self, graph: Graph) -> dict[str, Construction]:
        slot, job, wanted = self._slot, self._job, vertices_with_code(graph)
        digests = _digests(graph) if slot.settings.reuse_instances else {}
        self.digests = list(digests.values())
        known = slot.connection.run(constructions.read_constructions(job.keys, slot.environment, digests))
        new, clock = [each for each in wanted if each not in known], JobClock(slot.settings)
        if is_worth_cutting(graph, slot.settings) and (in_parts := construct_in_parts(slot, job, graph, new, clock)):
            fresh, self.shared = in_parts
        else:
            fresh = slot.isolator.construct(graph, new, job.tenant, clock)
        if any(construction.patched_runtime for construction in fresh.values()):
            # The patch reaches the other vertices, so their answers hold for this flow alone.
            if known and not any(construction.has_no_verdict for construction in fresh.values()):
                known, fresh = {}, slot.isolator.construct(graph, wanted, job.tenant, clock)
        else:
            sound = {
                digests[each]: construction
                for each, construction in fresh.items()
                if digests and not (construction.is_faulty or construction.looked_around)
            }
            self.to_cache = constructions.construction_values(job.keys, slot.environment, sound)
        self.instantiated, self.reused = len(fresh), len(known)
        return known | fresh


def _digests(graph: Graph) -> dict[str, str]:
    """Of all that a constructor is given: the vertex and its own edges."""
    edges = defaultdict(list)
    for edge in graph.edges:
        for end in (edge.source, edge.target):
            edges[end].append([edge.source, edge.target, edge.handles])
    return {
        vertex.id: hashlib.sha256(to_json([vertex, edges[vertex.id]])).hexdigest()[:32]
        for vertex in graph.vertices
        if vertex.source_sha256
    }
