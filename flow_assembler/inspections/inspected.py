"""A vertex and a flow as the inspections see them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from flow_assembler.catalog.components import InstalledCatalog
from flow_assembler.inspections.code import SourceFacts, read_source
from flow_assembler.inspections.models import chosen_models
from flow_assembler.inspections.schedule import Schedule
from flow_assembler.model.construction import Construction
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.records import Finding, Reach
from flow_assembler.model.release import Release
from flow_assembler.pipeline import Structure
from flow_assembler.pipeline.params import Binding
from flow_assembler.pipeline.policy import BLANK_TYPE
from flow_assembler.pipeline.units import Unit
from flow_assembler.settings import Settings

_NO_FACTS = SourceFacts()


class Setup(NamedTuple):
    settings: Settings
    catalog: InstalledCatalog
    release: Release


class InspectedVertex:
    """Without its parameters, which a job does not bind for a vertex whose record it finds."""

    def __init__(self, unit: Unit, construction: Construction | None, setup: Setup) -> None:
        self.draft, self.context = unit
        self.node, self.type, self.source = self.draft.node, self.draft.type, self.draft.source
        self.construction, (self.settings, self.catalog, self.release) = construction, setup
        is_replaced = construction and construction.is_replaced
        self.facts = read_source(self.source, self.catalog) if self.source and not is_replaced else _NO_FACTS

    def is_linked(self, name: str) -> bool:
        """Also if the edge is at fault, or if a lost edge may have led here."""
        return name in self.context.incoming or self.context.is_unsure

    @cached_property
    def used_outputs(self) -> set[str | None]:
        return {edge["output"] for edge in self.context.edges if edge["source"] == self.node.id}

    def is_called(self, method: str | None = None) -> bool:
        """A run that builds it calls this method of an output, or else any. A tool's calls are up to its agent."""
        return not self.node.is_tool and any(
            method in (None, outputs[-1].get("method"))
            for name, outputs in self.node.outputs.items()
            if name in self.used_outputs or not self.used_outputs
        )

    @cached_property
    def is_stock(self) -> bool:
        """Its code is lfx's own, of this release or another."""
        if self.source is None or self.catalog.is_shipped(self.source.sha256):
            return self.source is not None
        entry = None if self.node.is_edited else self.catalog.entry_of(self.node.saved_type)
        return bool(entry and entry.name != BLANK_TYPE and f"class {entry.class_name}(" in self.source.text)


class BoundVertex(InspectedVertex):
    def __init__(self, unit: Unit, binding: Binding, construction: Construction | None, setup: Setup) -> None:
        super().__init__(unit, construction, setup)
        self.binding, self.step = binding, "params"
        self.models = list(chosen_models(self.node.fields, binding.params))
        self.findings = [Finding(step=self.step, diagnostic=found) for found in binding.report]

    def value(self, name: str) -> Any:
        """What the component gets from its panel. None for a link, a global variable and a hidden field."""
        if name in self.binding.load_from_db_fields or self.is_linked(name):
            return None
        return self.binding.params.get(name, {}).get("value")

    def is_filled(self, name: str) -> bool:
        field = self.node.fields.get(name, {})
        return bool(field.get("value") or field.get("file_path") or (field and self.is_linked(name)))

    def report(self, code: str, cause: str, hint: str | None = None, reach: Reach = "built", **where: Any) -> None:
        """`cause` goes on from the component's name, as in "has no ...". It must not quote a secret.

        `stops_run` is of a run that has this `reach`, and is cleared unless every run has.
        """
        found = diagnose(code, f"{self.node.label} {cause}.", hint, vertex_id=self.node.id, **where)
        self.findings.append(Finding(step=self.step, diagnostic=found, reach=reach))


class InspectedFlow:
    """Groups are replaced by their members already."""

    def __init__(self, structure: Structure, constructions: Mapping[str, Construction], setup: Setup) -> None:
        self._structure, self.edges, self.diagnostics = structure, structure.edges, structure.report
        self.has_cycle = bool(structure.maps["cycle_vertices"])
        self.vertices = {
            key: InspectedVertex(Unit(vertex, structure.contexts[key]), constructions.get(key), setup)
            for key, vertex in structure.vertices.items()
        }

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self._structure, [key for key, vertex in self.vertices.items() if vertex.facts.branches])

    def borrows(self, vertex: InspectedVertex, name: str) -> bool:
        """The name is that of a module which an earlier component imports. In lfx it stays in scope."""
        earlier = takewhile(lambda each: each is not vertex, self.vertices.values())
        return name.islower() and any(name in each.facts.imported for each in earlier)

    def take(self, findings: Iterable[Finding]) -> None:
        for each in findings:
            found = each.diagnostic
            is_spared = found.stops_run and not self.schedule.reaches(found.vertex_id or "", each.reach)
            self.diagnostics.append(found.model_copy(update={"stops_run": False}) if is_spared else found)

    def report(self, code: str, vertex: InspectedVertex, cause: str, hint: str | None = None, **where: Any) -> None:
        self.diagnostics.add(code, f"{vertex.node.label} {cause}.", hint, vertex_id=vertex.node.id, **where)
