"""What a rule is given, and what it gives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flow_assembler.catalog.components import InstalledCatalog
from flow_assembler.fixes.canvas import Canvas, Place
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.fixes import NodeMaker


class StuckError(Exception):
    """The change needs a person's choice. The message says why, and quotes no value."""


class Workshop(NamedTuple):
    canvas: Canvas  # A copy, to be changed.
    catalog: InstalledCatalog
    make_node: NodeMaker


class Move(NamedTuple):
    rule: str
    vertex_id: str | None
    component: str
    # Returns what it has changed, in an author's words, or nothing if there was nothing left to do.
    make: Callable[[Workshop], list[str]]
    findings: Sequence[Diagnostic] = ()  # If there are any, it has to cure one.
    doubt: str | None = None  # Why a person has to agree to it, whatever the proof shows.
    is_guess: bool = False  # If it does not pass, that is not worth telling.
    is_blocked: bool = False  # It is proposed only to tell why it cannot be made.


class FaultyFlow:
    def __init__(self, canvas: Canvas, diagnostics: Sequence[Diagnostic], catalog: InstalledCatalog) -> None:
        self.canvas, self.diagnostics, self.catalog = canvas, diagnostics, catalog
        self._by_vertex: dict[str | None, list[Diagnostic]] = defaultdict(list)
        for found in diagnostics:
            self._by_vertex[found.vertex_id].append(found)

    def findings_at(self, place: Place, *codes: str) -> list[Diagnostic]:
        return [found for found in self._by_vertex.get(place.id, ()) if found.code in codes]

    def findings(self, *codes: str) -> Iterator[tuple[Place, Diagnostic]]:
        for place in self.canvas.components():
            yield from ((place, found) for found in self.findings_at(place, *codes))
