"""Reports many flows as they end: a line each, a progress bar, a summary and the exit status."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from flow_assembler.flows.files import Exclude, FlowFile, read_flows
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import redact
from flow_assembler.settings import Settings
from worker.cli.output import ci, terminal
from worker.cli.output.verdicts import cannot_run, verdict
from worker.exit_status import FLOW_AT_FAULT, OK

Format = Literal["text", "json", "github", "sarif"]


class Tally:
    def __init__(
        self, total: int | None, *, as_json: bool, form: Format = "text", notes: bool = False, must_run: bool = False
    ) -> None:
        """With `must_run`, a flow that is assembled but cannot run is at fault too."""
        self._must_run = must_run
        self._form, self._shows_notes = "json" if as_json else form, notes
        self._sarif = ci.SarifLog()
        self._statuses: Counter[str] = Counter()
        self._hits = self._unrunnable = self._excused = self._at_fault = self._folded = 0
        self._advised: set[object] = set()
        self._started_at = time.monotonic()
        shares_screen = terminal.out.is_terminal
        has_bar = terminal.err.is_terminal and total != 1 and (self._form == "text" or not shares_screen)
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(*columns, console=terminal.err, transient=True, redirect_stdout=False, disable=not has_bar)
        self._task = self._bar.add_task("flows", total=total)
        # Lines have to pass through the bar's console to stay above it.
        self._console = terminal.err if has_bar and shares_screen else terminal.out

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        if self._form == "sarif" and not error:  # An upload of half the results would close the other half's alerts.
            terminal.print_json(self._sarif.document())
        if flows := self._statuses.total():
            statuses = ", ".join(f"{number:,} {status}" for status, number in sorted(self._statuses.items()))
            statuses += f"; {self._unrunnable:,} assembled but cannot run" if self._unrunnable else ""
            statuses += f"; {self._excused:,} let through, with only ignored errors" if self._excused else ""
            hits = f"; {terminal.count(self._hits, 'cache hit')}" if self._hits else ""
            summary = f"{terminal.count(flows, 'flow')} in {time.monotonic() - self._started_at:.1f} s: {statuses}"
            summary_console = terminal.out if self._form in ("text", "github") else terminal.err
            advice = " --notes prints the notes in full." if self._folded else ""
            summary_console.print(terminal.line((f"{summary}{hits}.", "bold"), (advice, "dim")))

    @property
    def exit_status(self) -> int:
        return FLOW_AT_FAULT if self._at_fault else OK

    def add(self, file: FlowFile, outcome: Outcome, ignored: int = 0) -> None:
        """`ignored` is how many diagnostics were taken out of the outcome."""
        self._statuses[outcome.status] += 1
        self._hits += outcome.cached
        self._unrunnable += cannot_run(outcome)
        if outcome.status != "assembled" or (self._must_run and not outcome.runnable):
            is_excused = bool(ignored) and not any(ci.level(found) == "error" for found in outcome.diagnostics)
            self._excused += is_excused
            self._at_fault += not is_excused
        match self._form:
            case "text":
                self._folded += not self._shows_notes and any(found.severity == "note" for found in outcome.diagnostics)
                lines = verdict(
                    file.title or file.origin, outcome, self._advised, notes=self._shows_notes, ignored=ignored
                )
                self._console.print(*lines, sep="\n")
            case "json":
                terminal.print_json(vars(redact(outcome.named(file.name))) | {"origin": file.origin})
            case "github":
                for annotation in ci.annotations(file, outcome, notes=self._shows_notes):
                    terminal.print_raw(annotation.encode())
            case "sarif":
                self._sarif.add(file, outcome)
        self._bar.advance(self._task)


def count_for_the_bar(paths: Sequence[str], settings: Settings, exclude: Exclude | None = None) -> int | None:
    """Reads the flows an extra time, so only if someone is watching and none comes from a pipe."""
    with suppress(OSError):  # It is reported when the flow is read.
        if terminal.err.is_terminal and all(Path(path).is_file() or Path(path).is_dir() for path in paths):
            return sum(1 for _ in read_flows(paths, settings=settings, exclude=exclude))
    return None
