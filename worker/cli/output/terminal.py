"""Prints lines in which users' text stays text: no markup, no control characters.

Most commands need no more than this, and rich's console would be an eighth of their start. `console` has that.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import IO, Any, NoReturn, TextIO

import typer
from rich.cells import cell_len

from flow_assembler.model.base import to_json
from flow_assembler.model.errors import FlowAssemblerError
from worker.exit_status import READER_LEFT

Part = str | tuple[str, str]  # Text, or text and its style.

# Control characters, line separators, and the marks that reorder what follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("d", 24 * 3600), ("h", 3600), ("min", 60), ("s", 1))
_WIDEST_COLUMN = 80  # A longer cell pushes the rest of its own row aside.
_STYLES: dict[str, dict[str, Any]] = {
    "bold": {"bold": True},
    "dim": {"dim": True},
    "bold red": {"bold": True, "fg": "red"},
    "bold yellow": {"bold": True, "fg": "yellow"},
}


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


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
        exit_for_broken_pipe(sys.stdout)


def print_line(*parts: Part, to: TextIO | None = None) -> None:
    texts = (
        plain(part) if isinstance(part, str) else typer.style(plain(part[0]), **_STYLES[part[1]]) for part in parts
    )
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        typer.echo("".join(texts), to or sys.stdout, color=False if is_plain else None)
    except BrokenPipeError:
        exit_for_broken_pipe(to or sys.stdout)


def exit_for_broken_pipe(stream: IO[str]) -> NoReturn:
    """In silence, since a summary would count only the flows so far."""
    for each in (stream, sys.__stderr__):
        if each:
            os.dup2(os.open(os.devnull, os.O_WRONLY), each.fileno())
    sys.exit(READER_LEFT)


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
    print_line((message, "dim"), to=sys.stderr)


def complain(error: FlowAssemblerError) -> None:
    print_line((f"error[{error.code}]", "bold red"), f": {error}", to=sys.stderr)
