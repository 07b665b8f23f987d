"""What `check` lets through. Its flags add to the `[tool.flow-assembler]` table of the nearest pyproject.toml."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, ValidationError

from flow_assembler.model.diagnostics import Diagnostic, has_errors
from flow_assembler.model.errors import SettingsError
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import is_secret
from worker.cli.options import known_codes

_TOOL = "flow-assembler"
_SECRET_NAME = re.compile(
    r"(^|_)(passw(or)?d|secret|credentials?)(_|$)"
    r"|(^|_)(token|dsn|cookie|authorization|(api|access|private)_?key|connection_string|database_ur[il])$",
    re.IGNORECASE,
)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    strict: bool = False
    ignore: list[str] = []
    exclude: list[str] = []


class Gate:
    def __init__(self, *, strict: bool = False, ignore: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        path, table = _nearest_table()
        self._is_strict = strict or table.strict
        flagged = [code.strip() for codes in ignore for code in codes.split(",") if code.strip()]
        self._ignored = known_codes(table.ignore, f"{path}: ignore") | known_codes(flagged, "--ignore")
        self._excluded = [
            (path.parent, _patterns(table.exclude, f"{path}: exclude")),
            (Path.cwd(), _patterns(map(_as_pattern, exclude), "--exclude")),
        ]

    def excludes(self, path: str) -> bool:
        slash = "/" if path.endswith("/") else ""
        inside = ((_relative(path or ".", root), patterns) for root, patterns in self._excluded)
        return any(relative != "." and patterns.match_file(relative + slash) for relative, patterns in inside)

    def applied_to(self, outcome: Outcome, structure: Callable[[], Graph | None]) -> Outcome:
        """The outcome without the ignored codes. To ignore an error leaves the status as it is.

        `structure` gives the flow's graph without its components, for an outcome that has none.
        """
        kept = [found for found in outcome.diagnostics if found.code not in self._ignored]
        if self._is_strict and any(found.severity == "warning" for found in kept):
            secrets = _secret_fields(outcome.graph or structure())
            kept = [_strictly(found, secrets) for found in kept]
        if outcome.status == "assembled" and has_errors(kept):
            outcome = outcome.model_copy(update={"status": "rejected", "graph": None, "runnable": False})
        return outcome.model_copy(update={"diagnostics": kept})


def _secret_fields(graph: Graph | None) -> set[tuple[str, str]]:
    return {
        (vertex.id, name)
        for vertex in (graph.vertices if graph else ())
        for name, field in vertex.fields.items()
        if _is_emptied_by_export(name, field)
    }


def _is_emptied_by_export(name: str, field: Json) -> bool:
    was_nulled = field.get("type") == "str" and field.get("value", "") is None  # As for a URL with a password.
    return is_secret(field) or was_nulled or bool(field.get("load_from_db") or _SECRET_NAME.search(name))


def _strictly(found: Diagnostic, secrets: set[tuple[str, str]]) -> Diagnostic:
    lacks_secret = found.code == "required-input-missing" and (found.vertex_id, found.field) in secrets
    return found.model_copy(update={"severity": "error"}) if found.severity == "warning" and not lacks_secret else found


def _nearest_table() -> tuple[Path, _Table]:
    paths = [folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents)]
    for path in paths:
        with suppress(OSError):
            if table := _read_table(path):
                return path, table
    return paths[0], _Table()


def _read_table(path: Path) -> _Table | None:
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if _TOOL not in text:  # A fault in a file that has nothing for us is not ours to report.
        return None
    try:
        match tomllib.loads(text):
            case {"tool": {"flow-assembler": table}}:
                return _Table.model_validate(table)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ["tool", _TOOL, *fault["loc"]]))
        takes = "The table takes `strict`, which is true or false, and the lists `ignore` and `exclude`."
        raise SettingsError(f"{path}: {key}: {fault['msg']}. {takes}") from None
    return None


def _as_pattern(typed: str) -> str:
    """A shell completes a path as `./name` or in full, and neither means that in a .gitignore."""
    is_path = typed.startswith(("./", "/", f".{os.sep}")) or os.path.isabs(typed)  # noqa: PTH117
    return f"/{_relative(typed, Path.cwd())}" if is_path else typed


def _relative(path: str, root: Path) -> str:
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        path = os.path.relpath(path, root)
    return path.replace(os.sep, "/")


def _patterns(lines: Iterable[str], source: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(line.removeprefix(".") if line.startswith("./") else line for line in lines)
    except (ValueError, re.error) as error:
        raise SettingsError(f"{source}: {error}. Write it as in a .gitignore file.") from None
