"""Notices when a component changes what all components share. It catches accidents, not an attacker."""

import builtins
from typing import Any

import lfx.custom
import lfx.io
from lfx.custom.custom_component.component import Component
from lfx.graph.vertex.base import Vertex
from lfx.schema.data import Data
from lfx.schema.message import Message

from flow_assembler.model.construction import DiagnosticDraft

_CLASSES = (*Component.__mro__[:-1], Vertex, Data, Message, lfx.io.Output)
_MODULES = (builtins, lfx.custom, lfx.io)


class Baseline:
    def __init__(self) -> None:
        self._take()

    def check(self) -> DiagnosticDraft | None:
        """What has changed since the last check. Equal objects compare by identity, so this takes microseconds."""
        for owner, before in self._attributes:
            now = vars(owner)
            if not _holds(now, before) or (isinstance(owner, type) and len(now) != len(before) and _grew(now, before)):
                return self._report(owner.__name__)
        for name, container, size in self._containers:
            if len(container) != size:
                return self._report(name)
        return None

    def _take(self) -> None:
        self._attributes: list[tuple[Any, dict[str, Any]]] = [
            (owner, dict(vars(owner))) for owner in (*_CLASSES, *_MODULES)
        ]
        self._containers = [
            (f"Component.{name}", value, len(value)) for name, value in vars(Component).items() if type(value) is list
        ]

    def _report(self, name: str) -> DiagnosticDraft:
        self._take()
        return DiagnosticDraft(
            code="component-patched-runtime",
            cause=f"changed `{name}` for every component in its process",
            hint="Subclass it instead. In Langflow the change would reach other flows.",
            field="code",
        )


def _holds(now: Any, before: dict[str, Any]) -> bool:
    try:
        return bool(before.items() <= now.items())
    except Exception:
        return False


def _grew(now: Any, before: dict[str, Any]) -> bool:
    # Python adds some dunder attributes on first use.
    return any(not name.startswith("__") for name in now.keys() - before.keys())
