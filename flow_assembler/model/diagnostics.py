"""What we tell a flow's author, and the phrases that messages share."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, get_args

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.codes import CODES, Severity

_LONGEST_NAME = 120
_LONGEST_LIST = 8
_MOST_CANDIDATES = 100
# The editor offers an update only where the code differs from the installed one.
REBUILD = "In the editor, update the component, or else open its code and click Check & Save."


class EdgeEnds(Model):
    source: str
    target: str


class Diagnostic(Model):
    code: str
    severity: Severity
    message: str
    hint: str | None = None
    vertex_id: str | None = None
    field: str | None = None
    edge: EdgeEnds | None = None
    line: int | None = None
    column: int | None = None
    stops_run: bool = Field(False, description="On a warning: a run of the flow, as saved, is certain to fail for it.")
    may_pass: bool = Field(False, description="On an error: code raised it, so its cause may lie outside the flow.")


def diagnose(code: str, message: str, hint: str | None = None, **where: Any) -> Diagnostic:
    return Diagnostic(code=code, severity=CODES[code].severity, message=message, hint=hint, **where)


class Report(list[Diagnostic]):
    """Collects diagnostics, so that a step goes on after a fault."""

    def add(self, code: str, message: str, hint: str | None = None, **where: Any) -> None:
        self.append(diagnose(code, message, hint, **where))


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def may_pass(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.may_pass for diagnostic in diagnostics)


def by_severity(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(diagnostics, key=lambda found: (get_args(Severity).index(found.severity), not found.stops_run))


def shorten(text: str, length: int = _LONGEST_NAME) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quote(name: object) -> str:
    return f"'{shorten(str(name))}'"


def label(display_name: str, vertex_id: str) -> str:
    """A component as its author sees it, with the id to search the file for."""
    return f"{quote(display_name)} ({shorten(vertex_id)})"


def listing(names: Collection[str]) -> str:
    shown = ", ".join(shorten(name) for name in islice(names, _LONGEST_LIST))
    more = len(names) - _LONGEST_LIST
    return f"{shown} and {more} more" if more > 0 else shown or "nothing"


def suggest(name: str, candidates: Collection[str], kind: str) -> str:
    """A hint that names the nearest candidate, or else lists them."""
    # Bounded, so that a flow with thousands of faults is still diagnosed in linear time.
    compared = [candidate for candidate in islice(candidates, _MOST_CANDIDATES) if len(candidate) <= _LONGEST_NAME]
    if nearest := difflib.get_close_matches(shorten(name), compared, n=1):
        return f"Did you mean {quote(nearest[0])}?"
    return f"Its {kind} are: {listing(candidates)}." if candidates else f"It has no {kind}."
