"""Diagnostics for a CI service, each at its line in the flow's file: GitHub's annotations, and SARIF 2.1.0."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from flow_assembler.flows.files import FlowFile
from flow_assembler.model.codes import CODES, Severity
from flow_assembler.model.diagnostics import Diagnostic, by_severity
from flow_assembler.model.graph import Json
from flow_assembler.model.outcomes import Outcome
from flow_assembler.version import __version__
from worker.cli.output import terminal
from worker.cli.output.verdicts import location_of

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def level(found: Diagnostic) -> Severity:
    """To a gate, what stops every run is an error, although Langflow loads the flow."""
    return "error" if found.stops_run else found.severity


def annotations(file: FlowFile, outcome: Outcome, *, notes: bool) -> Iterator[str]:
    """GitHub shows only a few annotations for a step, so notes are left out unless asked for."""
    for found in by_severity(outcome.diagnostics):
        if notes or found.severity != "note":
            line, column = file.position(found)
            where = (
                {"file": terminal.plain(_in_repository(file.path).as_posix()), "line": line, "col": column}
                if file.path
                else {}
            )
            properties = ",".join(
                f"{name}={str(value).translate(_PROPERTY_ESCAPES)}"
                for name, value in (where | {"title": found.code}).items()
            )
            message = "\n".join(map(terminal.plain, _paragraphs(file, found)))
            yield f"::{_COMMANDS[level(found)]} {properties}::{message.translate(_MESSAGE_ESCAPES)}"


class SarifLog:
    def __init__(self) -> None:
        self._results: list[Json] = []

    def add(self, file: FlowFile, outcome: Outcome) -> None:
        self._results += [_result(file, found) for found in by_severity(outcome.diagnostics)]

    def document(self) -> Json:
        rules = [
            {
                "id": code,
                "shortDescription": {"text": CODES[code].meaning},
                "defaultConfiguration": {"level": CODES[code].severity},
            }
            for code in sorted({result["ruleId"] for result in self._results})
        ]
        tool = {"driver": {"name": "flow-assembler", "version": __version__, "rules": rules}}
        run = {"tool": tool, "columnKind": "unicodeCodePoints", "results": self._results}
        return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(file: FlowFile, found: Diagnostic) -> Json:
    location: Json = {"logicalLocations": [{"name": found.vertex_id}]} if found.vertex_id else {}
    if file.path:
        path, (line, column) = _in_repository(file.path), file.position(found)
        location["physicalLocation"] = {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))},
            "region": {"startLine": line, "startColumn": column},
        }
    # In a SARIF message, `[text](target)` is a link, and braces are doubled since `{0}` is a placeholder.
    text = "\n".join(_paragraphs(file, found)).replace("](", "] (").replace("{", "{{").replace("}", "}}")
    return {
        "ruleId": found.code,
        "level": level(found),
        "message": {"text": text},
        "locations": [location] if location else [],
        "properties": {"stopsRun": found.stops_run},
    }


def _paragraphs(file: FlowFile, found: Diagnostic) -> list[str]:
    """The origin is among them since it names the flow within a collection or a ZIP, and a job's log shows no file."""
    message = found.message + (" This stops the run." if found.stops_run else "")
    return [message, *filter(None, [found.hint]), f"In {', '.join(filter(None, [file.origin, location_of(found)]))}."]


def _in_repository(path: str) -> Path:
    """GitHub takes paths from the repository's root, wherever a step runs. A file outside it gets its full path."""
    root, full = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), Path(os.path.abspath(path))  # noqa: PTH100
    return full.relative_to(root) if full.is_relative_to(root) else full
