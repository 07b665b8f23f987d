"""The inventory: each flow's latest verdict, and what it uses."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.outcomes import Status
from flow_assembler.model.summary import FlowSummary
from flow_assembler.model.usage import Usage
from flow_assembler.settings import Settings
from flow_assembler.store.cache import entries
from flow_assembler.store.cache.pointers import Pointers
from flow_assembler.store.keys import Tenant, checked
from flow_assembler.store.redis.operations import Operation, compute

# A superseded job moves no pointer.
_STATUSES = ("assembled", "rejected", "failed")
# The workers have judged the flow already, so this process's policy has no say.
_NO_POLICY = {"allow_custom_components": True, "block_code_interpreter_components": False, "blocked_components": ()}


@dataclass(frozen=True)
class Selection:
    """A flow must meet all that is not None."""

    status: Status | None = None
    code: str | None = None
    uses: str | None = None
    runnable: bool | None = None
    stale: bool | None = None

    def __post_init__(self) -> None:
        if self.status not in (None, *_STATUSES):
            raise ArgumentError(f"`status` must be one of {', '.join(_STATUSES)}.")
        for name in ("code", "uses"):
            if getattr(self, name) is not None:
                checked(getattr(self, name), name)

    def admits_verdict(self, flow: FlowSummary) -> bool:
        return (
            self.status in (None, flow.status)
            and (self.code is None or self.code in flow.codes)
            and self.runnable in (None, flow.runnable)
            and self.stale in (None, flow.stale)
        )

    def admits_usage(self, flow: FlowSummary) -> bool:
        if self.uses is None or (usage := flow.uses) is None:
            return self.uses is None
        wanted = self.uses.lower().replace("[", "[[]")
        package = re.sub("[_.]", "-", wanted)  # PyPI takes these for the same.
        referred = (
            [each.name for each in flow.references.items if each.kind != "empty-field"] if flow.references else []
        )
        names = (*usage.components, *usage.models, *usage.variables, *referred)
        return any(fnmatchcase(name.lower(), wanted) for name in names) or any(
            fnmatchcase(name.lower(), package) for name in usage.packages
        )


class Inventory:
    def __init__(self, settings: Settings, tenant: Tenant, all_tenants: bool, selection: Selection) -> None:
        if all_tenants and tenant is not None:
            raise ArgumentError("Give either one tenant or all tenants.")
        self._settings, self._selection = settings, selection
        self._pointers = Pointers(settings, tenant, all_tenants=all_tenants)
        self._usages: dict[str, Usage | None] = {}  # By flow hash: most of a Langflow's flows are copies of a few.
        self.unknown_usages = 0  # How many flows may use anything, for all that we know.

    def next_page(self) -> Operation[list[FlowSummary] | None]:
        """None at the end; a page before it may be empty."""
        if (page := (yield from self._pointers.next_page())) is None:
            return None
        flows = []
        for flow, predates_usage in page:
            if self._selection.admits_verdict(flow):
                if predates_usage and flow.status == "assembled":
                    flow = flow.model_copy(update={"uses": (yield from self._usage_from_graph(flow))})
                self.unknown_usages += flow.uses is None
                if self._selection.admits_usage(flow):
                    flows.append(flow)
        return flows

    def _usage_from_graph(self, flow: FlowSummary) -> Operation[Usage | None]:
        if flow.flow_hash and flow.flow_hash not in self._usages:
            reading = entries.read_outcome(self._settings, flow.tenant, flow.flow_hash, flow.environment, renew=False)
            if (outcome := (yield from reading)) and outcome.graph:
                self._usages[flow.flow_hash] = yield from compute(partial(_usage_of, outcome.graph, self._settings))
        return self._usages.get(flow.flow_hash or "")


def _usage_of(graph: Graph, settings: Settings) -> Usage | None:
    """Reads the graph as a flow again, so that one piece of code decides what a flow uses. No component's code runs."""
    from flow_assembler.assembly import assemble_with  # Slow to import, and only release 0.1's pointers need it.

    nodes: list[Json] = []
    for vertex in graph.vertices:
        template = vertex.node["node"]["template"]
        if vertex.source_sha256:
            template = template | {"code": template["code"] | {"value": graph.sources[vertex.source_sha256]}}
        nodes.append({"id": vertex.id, "data": vertex.node | {"node": vertex.node["node"] | {"template": template}}})
    edges = [{"source": edge.source, "target": edge.target, "data": edge.handles} for edge in graph.edges]
    return assemble_with({"nodes": nodes, "edges": edges}, settings.model_copy(update=_NO_POLICY), None).uses
