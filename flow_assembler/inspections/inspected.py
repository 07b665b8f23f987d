"""A flow as the inspections see it."""

from collections.abc import Mapping
from typing import Any

from flow_assembler.catalog.components import InstalledCatalog, load_catalog
from flow_assembler.model.construction import Construction
from flow_assembler.model.diagnostics import Report
from flow_assembler.pipeline import Structure
from flow_assembler.pipeline.vertices import VertexDraft
from flow_assembler.settings import Settings


class InspectedFlow:
    """Groups are replaced by their members already. `constructions` is empty if no component was constructed."""

    def __init__(self, structure: Structure, constructions: Mapping[str, Construction], settings: Settings) -> None:
        self.vertices, self.edges, self.bindings = structure.vertices, structure.edges, structure.bindings
        self.constructions, self.settings = constructions, settings
        self.catalog: InstalledCatalog = load_catalog(settings)
        self._report: Report = structure.report

    def is_linked(self, vertex: VertexDraft, name: str) -> bool:
        """Also if the edge is at fault, or if a lost edge may have led here."""
        return name in self.edges.incoming.get(vertex.node.id, ()) or vertex.node.id in self.edges.unsure

    def report(self, code: str, vertex: VertexDraft, cause: str, hint: str | None = None, **where: Any) -> None:
        """`cause` goes on from the component's name, as in "has no ...". It must not quote a secret."""
        self._report.add(code, f"{vertex.node.label} {cause}.", hint, vertex_id=vertex.node.id, **where)
