"""Updates one of Langflow's components to the installed one."""

from collections.abc import Iterator
from functools import partial

from flow_assembler.catalog.components import Installed, InstalledCatalog
from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.moves import FaultyFlow, Move, StuckError, Workshop
from flow_assembler.fixes.replacing.node import replace
from flow_assembler.fixes.replacing.renames import RENAMES, Renames
from flow_assembler.flows.reading import at
from flow_assembler.model.source import Source

_CODES = (
    *("component-outdated", "component-update-breaks", "component-updated", "replaced-code-misfits"),
    *("component-error", "missing-package", "run-needs-package", "undefined-name", "custom-code-forbidden"),
    *("dry-run-failed", "result-is-error", "stale-output", "tool-metadata-stale", "invalid-field-type"),
    *("wrong-base-class", "not-constructed", "input-shadowed"),
)
# Langflow's own templates came with these sources of Language Model, under the hash of another.
_MISLABELLED = ("694ffc4b17b8", "1d46e80acad2", "c1f16fbd02f1")
_MAY_BE_EDITED = "Its code does not match the hash that is saved with it, so it may have been edited in the file."


def propose(flow: FaultyFlow) -> Iterator[Move]:
    for place in flow.canvas.components():
        if _is_outdated(place, flow.catalog):
            findings = flow.findings_at(place, *_CODES)
            move, is_edited = partial(_update, place.id), not installed_for(place, flow.catalog)
            yield Move("update", place.id, place.name, move, findings, doubt_about(place), is_blocked=is_edited)


def installed_for(place: Place, catalog: InstalledCatalog) -> Installed | None:
    """None for code that its author has written or edited."""
    return None if place.node.is_edited else catalog.successor_of(place.node.saved_type, place.code)


def doubt_about(place: Place) -> str | None:
    saved, own = at(place.node.component, "metadata", "code_hash"), Source.of(place.code).sha256[:12]
    return _MAY_BE_EDITED if saved and saved != own and own not in _MISLABELLED else None


def _is_outdated(place: Place, catalog: InstalledCatalog) -> bool:
    installed = catalog.successor_of(place.node.saved_type, place.code)
    return installed is not None and installed.source.text != place.code


def _update(vertex_id: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    if not _is_outdated(place, shop.catalog):
        return []
    if not (installed := installed_for(place, shop.catalog)):
        raise StuckError("The editor marks its code as edited, and an update would discard the edits.")
    renames = RENAMES.get(installed.class_name, Renames())
    return ["is updated to the installed component", *replace(place, installed, renames, shop)]
