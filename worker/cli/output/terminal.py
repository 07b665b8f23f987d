"""Prints lines in which users' text stays text: no markup, no control characters."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from flow_assembler.model.base import to_json
from flow_assembler.model.errors import FlowAssemblerError
from worker.exit_status import READER_LEFT

Part = str | tuple[str, str]  # Text, or text and its style.

# Control characters, line separators, and the marks that reorder what follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("d", 24 * 3600), ("h", 3600), ("min", 60), ("s", 1))
_WIDEST_COLUMN = 80  # A longer cell pushes the rest of its own row aside.


class _Console(Console):
    def on_broken_pipe(self) -> NoReturn:
        """In silence, since a summary would count only the flows so far. Rich's status, 1, means a faulty flow."""
        for stream in filter(None, (self.file, sys.__stderr__)):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(READER_LEFT)


out = _Console(soft_wrap=True)
err = _Console(soft_wrap=True, stderr=True)


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def line(*parts: Part) -> Text:
    return Text.assemble(*(plain(part) if isinstance(part, str) else (plain(part[0]), part[1]) for part in parts))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(seconds: float) -> str:
    return next((f"{seconds // size:.0f} {unit}" for unit, size in _UNITS if seconds >= size), "0 s")


def print_json(value: object) -> None:
    print_raw(to_json(value))


def print_raw(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        out.on_broken_pipe()


def print_line(*parts: Part) -> None:
    out.print(line(*parts))


def print_rows(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table of any length, with each row on one line however narrow the terminal. Rich's is too slow for that."""
    columns = [_padded(column) for column in zip(titles, *rows, strict=True)]
    heading, *body = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    print_line((heading, "bold"))
    print_raw("\n".join(body).encode(sys.stdout.encoding, "backslashreplace"))


def _padded(column: Sequence[object]) -> list[str]:
    texts = {cell: plain(str(cell)) for cell in set(column)}  # Most cells repeat.
    lengths = {cell: len(text) if text.isascii() else cell_len(text) for cell, text in texts.items()}
    width = min(max(lengths.values()), _WIDEST_COLUMN)
    padded = {cell: text + " " * (width - lengths[cell]) for cell, text in texts.items()}
    return [padded[cell] for cell in column]


def tell(message: str) -> None:
    """A remark about the command itself, which is no part of its output."""
    err.print(line((message, "dim")))


def complain(error: FlowAssemblerError) -> None:
    err.print(line((f"error[{error.code}]", "bold red"), f": {error}"))
