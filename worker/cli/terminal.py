"""Prints lines in which users' text stays text: no markup, no control characters."""

import re
import sys

from rich.console import Console
from rich.text import Text

from flow_assembler.errors import FlowAssemblerError
from flow_assembler.model import to_json

Part = str | tuple[str, str]  # Text, or text and its style.

# Control characters, line separators, and the marks that reorder what follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(soft_wrap=True)
err = Console(soft_wrap=True, stderr=True)


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def line(*parts: Part) -> Text:
    return Text.assemble(*(plain(part) if isinstance(part, str) else (plain(part[0]), part[1]) for part in parts))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object) -> None:
    sys.stdout.buffer.write(to_json(value) + b"\n")
    sys.stdout.buffer.flush()


def tell(message: str) -> None:
    """A remark about the command itself, which is no part of its output."""
    err.print(line((message, "dim")))


def complain(error: FlowAssemblerError) -> None:
    err.print(line((f"error[{error.code}]", "bold red"), f": {error}"))
