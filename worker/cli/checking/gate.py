"""What `check` lets through. Its flags add to the `[tool.flow-assembler]` table of the nearest pyproject.toml."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flow_assembler.fixes.canvas import Canvas
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.diagnostics import Diagnostic, has_errors
from flow_assembler.model.errors import SettingsError
from flow_assembler.model.outcomes import Outcome
from worker.cli.checking.baseline import Baseline, relative_to
from worker.cli.checking.fields import canvas_of, lacks_only_a_secret
from worker.cli.options import known_codes

_TOOL = "flow-assembler"


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    strict: bool = False
    ignore: list[str] = []
    exclude: list[str] = []
    per_flow_ignores: dict[str, list[str]] = Field({}, alias="per-flow-ignores")
    baseline: str | None = None


class Gate:
    def __init__(
        self,
        *,
        strict: bool = False,
        ignore: Sequence[str] = (),
        exclude: Sequence[str] = (),
        baseline: Path | None = None,
    ) -> None:
        path, table = _nearest_table()
        self._root = path.parent
        self.baseline_path = baseline or (self._root / table.baseline if table.baseline else None)
        self._ignored_in = [
            (_patterns([pattern], f"{path}: per-flow-ignores"), known_codes(codes, f"{path}: per-flow-ignores"))
            for pattern, codes in table.per_flow_ignores.items()
        ]
        self._is_strict = strict or table.strict
        flagged = [code.strip() for codes in ignore for code in codes.split(",") if code.strip()]
        self._ignored = known_codes(table.ignore, f"{path}: ignore") | known_codes(flagged, "--ignore")
        self._excluded = [
            (path.parent, _patterns(table.exclude, f"{path}: exclude")),
            (Path.cwd(), _patterns(map(_as_pattern, exclude), "--exclude")),
        ]

    def excludes(self, path: str) -> bool:
        if self.baseline_path and Path(path).absolute() == self.baseline_path.absolute():
            return True
        slash = "/" if path.endswith("/") else ""
        inside = ((relative_to(path or ".", root), patterns) for root, patterns in self._excluded)
        return any(relative != "." and patterns.match_file(relative + slash) for relative, patterns in inside)

    def applied_to(self, file: FlowFile, outcome: Outcome, baseline: Baseline | None) -> Outcome:
        """The outcome without the ignored and the known findings. To ignore an error leaves the status as it is."""
        origin = relative_to(file.origin, self._root).removesuffix(f"#{file.number}")
        names = origin, f"{origin}#{file.name}"
        ignored = self._ignored.union(
            *(codes for where, codes in self._ignored_in if any(map(where.match_file, names)))
        )
        kept = [found for found in outcome.diagnostics if found.code not in ignored]
        kept = baseline.new_among(file, kept) if baseline else kept
        if self._is_strict and any(found.severity == "warning" for found in kept):
            kept = list(map(partial(_strictly, canvas_of(file)), kept))
        if outcome.status == "assembled" and has_errors(kept):
            outcome = outcome.model_copy(update={"status": "rejected", "graph": None, "runnable": False})
        return outcome.model_copy(update={"diagnostics": kept})


def _strictly(canvas: Canvas, found: Diagnostic) -> Diagnostic:
    is_spared = found.severity != "warning" or lacks_only_a_secret(found, canvas)
    return found if is_spared else found.model_copy(update={"severity": "error"})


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
        takes = (
            "The table takes `strict`, which is true or false, the lists `ignore` and `exclude`, the path `baseline`, "
            "and the table of lists `per-flow-ignores`."
        )
        raise SettingsError(f"{path}: {key}: {fault['msg']}. {takes}") from None
    return None


def _as_pattern(typed: str) -> str:
    """A shell completes a path as `./name` or in full, and neither means that in a .gitignore."""
    is_path = typed.startswith(("./", "/", f".{os.sep}")) or os.path.isabs(typed)  # noqa: PTH117
    return f"/{relative_to(typed, Path.cwd())}" if is_path else typed


def _patterns(lines: Iterable[str], source: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(line.removeprefix(".") if line.startswith("./") else line for line in lines)
    except (ValueError, re.error) as error:
        raise SettingsError(f"{source}: {error}. Write it as in a .gitignore file.") from None
