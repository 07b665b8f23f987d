"""A flow as the inspections see it."""

from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any

from flow_assembler.catalog.components import InstalledCatalog, load_catalog
from flow_assembler.inspections.code import SourceFacts, read_source
from flow_assembler.inspections.schedule import Schedule
from flow_assembler.model.construction import Construction
from flow_assembler.model.diagnostics import Report
from flow_assembler.model.release import Release
from flow_assembler.pipeline import Structure
from flow_assembler.pipeline.policy import BLANK_TYPE
from flow_assembler.pipeline.vertices import VertexDraft
from flow_assembler.settings import Settings

_NO_FACTS = SourceFacts()


class InspectedFlow:
    """Groups are replaced by their members already. `constructions` is empty if no component was constructed."""

    def __init__(
        self, structure: Structure, constructions: Mapping[str, Construction], settings: Settings, release: Release
    ) -> None:
        self.vertices, self.edges, self.bindings = structure.vertices, structure.edges, structure.bindings
        self.constructions, self.settings, self.release = constructions, settings, release
        self.catalog: InstalledCatalog = load_catalog(settings)
        self.may_have_cycle = structure.graph is None or bool(structure.graph.cycle_vertices)
        self.diagnostics: Report = structure.report
        sources = {vertex.source for vertex in self.vertices.values() if vertex.source}
        self.sources = {source.sha256: read_source(source, self.catalog) for source in sources}
        for vertex_id, construction in constructions.items():
            if construction.is_replaced and (source := self.vertices[vertex_id].source):
                self.sources[source.sha256] = _NO_FACTS

    @cached_property
    def schedule(self) -> Schedule:
        branching = [vertex_id for vertex_id, vertex in self.vertices.items() if self.facts(vertex).branches]
        return Schedule(self.vertices, self.edges, branching)

    def facts(self, vertex: VertexDraft) -> SourceFacts:
        return self.sources[vertex.source.sha256] if vertex.source else _NO_FACTS

    def value(self, vertex: VertexDraft, name: str) -> Any:
        """What the component gets from its panel. None for a link, a global variable and a hidden field."""
        binding = self.bindings[vertex.node.id]
        if name in binding.load_from_db_fields or self.is_linked(vertex, name):
            return None
        return binding.params.get(name, {}).get("value")

    def is_linked(self, vertex: VertexDraft, name: str) -> bool:
        """Also if the edge is at fault, or if a lost edge may have led here."""
        return name in self.edges.incoming.get(vertex.node.id, ()) or vertex.node.id in self.edges.unsure

    def is_filled(self, vertex: VertexDraft, name: str) -> bool:
        field = vertex.node.fields.get(name, {})
        return bool(field.get("value") or field.get("file_path") or (field and self.is_linked(vertex, name)))

    def is_stock(self, vertex: VertexDraft) -> bool:
        """Its code is lfx's own, of this release or another."""
        if vertex.source is None:
            return False
        entry = None if vertex.node.is_edited else self.catalog.entry_of(vertex.node.saved_type)
        is_unedited = entry and entry.name != BLANK_TYPE and f"class {entry.class_name}(" in vertex.source.text
        return self.catalog.is_shipped(vertex.source.sha256) or bool(is_unedited)

    def borrows(self, vertex: VertexDraft, name: str) -> bool:
        """The name is that of a module which an earlier component imports. In lfx it stays in scope."""
        earlier = takewhile(lambda each: each is not vertex, self.vertices.values())
        return name.islower() and any(name in self.facts(each).imported for each in earlier)

    def has_error_at(self, vertex: VertexDraft, line: int) -> bool:
        construction = self.constructions.get(vertex.node.id)
        return construction is not None and any(draft.line == line for draft in construction.diagnostics)

    def report(self, code: str, vertex: VertexDraft, cause: str, hint: str | None = None, **where: Any) -> None:
        """`cause` goes on from the component's name, as in "has no ...". It must not quote a secret."""
        self.diagnostics.add(code, f"{vertex.node.label} {cause}.", hint, vertex_id=vertex.node.id, **where)
