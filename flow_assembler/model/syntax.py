"""Parses users' Python without Python's warnings about its style, which would quote it."""

import ast
import warnings

FILENAME = "<component>"


def ignore_style_warnings() -> None:
    """Of code that is compiled under `FILENAME`. `catch_warnings` would swap the filters of every other thread too."""
    warnings.filterwarnings("ignore", module=FILENAME)


def parse(text: str, filename: str = FILENAME) -> ast.Module:
    ignore_style_warnings()
    return ast.parse(text, filename)


def literal(text: str) -> object:
    ignore_style_warnings()
    return ast.literal_eval(ast.parse(text.lstrip(" \t"), FILENAME, "eval"))
