"""Reports many flows as they end: a line each, a progress bar, a summary and the exit status."""

import time
from collections import Counter
from typing import Literal, Self

from flow_assembler.flows.files import FlowFile
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import redact
from worker.cli.output import ci, terminal
from worker.cli.output.progress import Bar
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
        self._bar = Bar(total, is_text=self._form == "text")

    def __enter__(self) -> Self:
        self._bar.__enter__()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._bar.__exit__()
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
                self._bar.console.print(*lines, sep="\n")
            case "json":
                terminal.print_json(vars(redact(outcome.named(file.name))) | {"origin": file.origin})
            case "github":
                for annotation in ci.annotations(file, outcome, notes=self._shows_notes):
                    terminal.print_raw(annotation.encode())
            case "sarif":
                self._sarif.add(file, outcome)
        self._bar.advance()
