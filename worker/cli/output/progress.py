"""A progress bar over many flows, with their lines above it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from flow_assembler.flows.files import Exclude, read_flows
from flow_assembler.settings import Settings
from worker.cli.output import terminal


class Bar:
    def __init__(self, total: int | None, *, is_text: bool) -> None:
        shares_screen = terminal.out.is_terminal
        has_bar = terminal.err.is_terminal and total != 1 and (is_text or not shares_screen)
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(*columns, console=terminal.err, transient=True, redirect_stdout=False, disable=not has_bar)
        self._task = self._bar.add_task("flows", total=total)
        # Lines have to pass through the bar's console to stay above it.
        self.console = terminal.err if has_bar and shares_screen else terminal.out

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self) -> None:
        self._bar.advance(self._task)


def count_for_the_bar(paths: Sequence[str], settings: Settings, exclude: Exclude | None = None) -> int | None:
    """Reads the flows an extra time, so only if someone is watching and none comes from a pipe."""
    with suppress(OSError):  # It is reported when the flow is read.
        if terminal.err.is_terminal and all(Path(path).is_file() or Path(path).is_dir() for path in paths):
            return sum(1 for _ in read_flows(paths, settings=settings, exclude=exclude))
    return None
