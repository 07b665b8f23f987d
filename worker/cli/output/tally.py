"""Reports many flows as they end: a line each, a progress bar, a summary and the exit status."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import redact
from flow_assembler.settings import Settings
from worker.cli.output import terminal
from worker.cli.output.verdicts import cannot_run, verdict
from worker.exit_status import FLOW_AT_FAULT, OK


class Tally:
    def __init__(self, total: int | None, *, as_json: bool) -> None:
        self._as_json = as_json
        self._statuses: Counter[str] = Counter()
        self._hits = self._unrunnable = 0
        self._advised: set[object] = set()
        self._started_at = time.monotonic()
        shares_screen = terminal.out.is_terminal
        has_bar = terminal.err.is_terminal and total != 1 and not (as_json and shares_screen)
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(*columns, console=terminal.err, transient=True, redirect_stdout=False, disable=not has_bar)
        self._task = self._bar.add_task("flows", total=total)
        # Lines have to pass through the bar's console to stay above it.
        self._console = terminal.err if has_bar and shares_screen else terminal.out

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        if flows := self._statuses.total():
            statuses = ", ".join(f"{number:,} {status}" for status, number in sorted(self._statuses.items()))
            statuses += f"; {self._unrunnable:,} assembled but cannot run" if self._unrunnable else ""
            hits = f"; {terminal.count(self._hits, 'cache hit')}" if self._hits else ""
            summary = f"{terminal.count(flows, 'flow')} in {time.monotonic() - self._started_at:.1f} s: {statuses}"
            (terminal.err if self._as_json else terminal.out).print(terminal.line((f"{summary}{hits}.", "bold")))

    @property
    def exit_status(self) -> int:
        return OK if self._statuses.keys() <= {"assembled"} else FLOW_AT_FAULT

    def add(self, file: FlowFile, outcome: Outcome) -> None:
        self._statuses[outcome.status] += 1
        self._hits += outcome.cached
        self._unrunnable += cannot_run(outcome)
        if self._as_json:
            terminal.print_json(vars(redact(outcome.named(file.name))) | {"origin": file.origin})
        else:
            self._console.print(*verdict(file.origin, outcome, self._advised), sep="\n")
        self._bar.advance(self._task)


def count_for_the_bar(paths: Sequence[str], settings: Settings) -> int | None:
    """Reads the flows an extra time, so only if someone is watching and none comes from a pipe."""
    try:
        if terminal.err.is_terminal and all(Path(path).is_file() or Path(path).is_dir() for path in paths):
            return sum(1 for _ in read_flows(paths, settings=settings))
    except OSError:
        pass  # It is reported when the flow is read.
    return None
