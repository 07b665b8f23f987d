"""rich's consoles, for verdicts: their lines have many colours, and may have to stay above a progress bar."""

from typing import NoReturn

from rich.console import Console
from rich.text import Text

from worker.cli.output.terminal import Part, exit_for_broken_pipe, plain


class _Console(Console):
    def on_broken_pipe(self) -> NoReturn:
        """Rich would exit with 1, which here means a faulty flow."""
        exit_for_broken_pipe(self.file)


out = _Console(soft_wrap=True)
err = _Console(soft_wrap=True, stderr=True)


def line(*parts: Part) -> Text:
    return Text.assemble(*(plain(part) if isinstance(part, str) else (plain(part[0]), part[1]) for part in parts))
