"""The findings that an estate has already, so that only new ones fail the check. It holds no message and no value."""

import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from flow_assembler.flows.files import FlowFile
from flow_assembler.model.codes import CODES
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.errors import ArgumentError

_FLOWS = TypeAdapter(dict[str, list[str]])


class Baseline:
    def __init__(self, path: Path, *, is_renewed: bool) -> None:
        """With `is_renewed`, each flow's findings replace those that it had."""
        self.path, self._is_renewed = path, is_renewed
        self._seen: set[str] = set()
        self.mended = 0
        try:
            self._flows = (
                {} if is_renewed and not path.exists() else _FLOWS.validate_python(json.loads(path.read_bytes()))
            )
        except OSError as error:
            raise ArgumentError(f"Cannot read {path}: {error.strerror}. --write-baseline makes it.") from None
        except (ValueError, ValidationError, RecursionError):
            raise ArgumentError(f"{path} is no baseline. If it was one, delete it and write it again.") from None

    def new_among(self, file: FlowFile, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        flow = self._name_of(file)
        if self._is_renewed:
            earlier = self._flows[flow] if flow in self._seen else []  # Two of a collection may have one name.
            self._flows[flow] = sorted([*earlier, *map(_subject, filter(_may_be_known, diagnostics))])
            self._seen.add(flow)
        known, new = Counter(self._flows.get(flow, ())), []
        for found in diagnostics:
            known[subject := _subject(found)] -= 1
            new += [found] * (known[subject] < 0)
        self.mended += (+known).total()
        return new

    def write(self) -> int:
        """Returns how many findings it holds. Flows that were not checked this time keep theirs."""
        flows = {flow: subjects for flow, subjects in sorted(self._flows.items()) if subjects}
        try:
            self.path.write_text(json.dumps(flows, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise ArgumentError(f"Cannot write {self.path}: {error.strerror}.") from None
        return sum(map(len, flows.values()))

    def _name_of(self, file: FlowFile) -> str:
        """The same from any folder, and wherever in its collection the flow stands."""
        path = relative_to(file.path, self.path.parent) if file.path else "-"
        is_one_of_several = file.origin.endswith(f"#{file.number}")
        return "/".join(filter(None, (path, file.member))) + f"#{file.name or file.number}" * is_one_of_several


def _may_be_known(found: Diagnostic) -> bool:
    """A flow that could not be read or checked must not pass from then on."""
    return found.severity != "note" and not CODES[found.code].no_verdict and found.code != "unreadable-file"


def _subject(found: Diagnostic) -> str:
    """Without its line, which moves. A warning that begins to stop the run is new."""
    where = f"{found.edge.source} -> {found.edge.target}" if found.edge else found.vertex_id
    return " ".join(filter(None, (found.code, where, found.field, "(stops the run)" * found.stops_run)))


def relative_to(path: str, root: Path) -> str:
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        path = os.path.relpath(path, root)
    return path.replace(os.sep, "/")
