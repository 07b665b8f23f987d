"""Notices when a component changes what all components share. It catches accidents, not an attacker.

Comparing every module after every vertex would take longer than constructing it. So a few owners that all components
rely on are always compared, and beyond those, whatever a component's source assigns to.
"""

import asyncio
import builtins
import socket
import sys
import time
from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

import lfx.custom
import lfx.io
from lfx.custom.custom_component.component import Component
from lfx.graph.vertex.base import Vertex
from lfx.schema.data import Data
from lfx.schema.message import Message

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.assignments import Target, targets_of
from flow_assembler.runtime.loading.imports import default_names

_CLASSES = (*Component.__mro__[:-1], Vertex, Data, Message, lfx.io.Output)
_MODULES = (builtins, lfx.custom, lfx.io)
# What nest_asyncio, gevent, freezegun and their like replace, with no assignment in the component's own source.
_OFTEN_PATCHED = ((asyncio, "run"), (socket, "socket"), (socket, "getaddrinfo"), (time, "time"), (time, "sleep"))
_ABSENT = object()


class _Watched(NamedTuple):
    label: str
    namespace: Mapping[str, Any]
    name: str
    is_filled: bool = False


class Baseline:
    def __init__(self) -> None:
        self._targets: tuple[Target, ...] = ()
        self._always = [_Watched(f"{owner.__name__}.{name}", vars(owner), name) for owner, name in _OFTEN_PATCHED]
        self.accept()

    def expect(self, source: Source) -> None:
        """Called before the source runs."""
        self._targets = targets_of(source)
        self._note_values()

    def accept(self) -> None:
        """Takes the present state for the one to compare with."""
        self._attributes: list[tuple[Any, dict[str, Any]]] = [
            (owner, dict(vars(owner))) for owner in (*_CLASSES, *_MODULES)
        ]
        self._containers = [
            (f"Component.{name}", value, len(value)) for name, value in vars(Component).items() if type(value) is list
        ]
        self._note_values()

    def check(self) -> DiagnosticDraft | None:
        """What differs from the accepted state. Equal objects compare by identity, so this takes microseconds."""
        for owner, before in self._attributes:
            now = vars(owner)
            if not _holds(now, before) or (isinstance(owner, type) and len(now) != len(before) and _grew(now, before)):
                return _patched(owner.__name__)
        for name, container, size in self._containers:
            if len(container) != size:
                return _patched(name)
        for watched, value, contents in self._values:
            is_replaced = watched.namespace.get(watched.name, _ABSENT) is not value
            if is_replaced or (watched.is_filled and _differ(value, contents)):
                return _patched(watched.label)
        return None

    def _note_values(self) -> None:
        watched = [*self._always, *filter(None, map(_watched_for, self._targets))]
        values = [(each, each.namespace.get(each.name, _ABSENT)) for each in watched]
        self._values = [(each, value, copy(value) if each.is_filled else None) for each, value in values]


def _watched_for(target: Target) -> _Watched | None:
    first, *rest = target.owner.split(".")
    namespace = _attributes(sys.modules.get(first) or default_names().get(first))
    for name in rest:
        first = f"{first}.{name}"
        namespace = namespace and _attributes(namespace.get(name, sys.modules.get(first)))
    if namespace is None or (target.is_filled and type(namespace.get(target.name)) not in (list, dict, set)):
        return None
    return _Watched(f"{target.owner}.{target.name}", namespace, target.name, target.is_filled)


def _attributes(owner: Any) -> Mapping[str, Any] | None:
    """Read past the owner's own hooks, so that a module or a proxy that loads lazily is not woken."""
    kind: Any = type if issubclass(type(owner), type) else object
    try:
        attributes: Mapping[str, Any] = kind.__getattribute__(owner, "__dict__")
    except Exception:
        return None
    return attributes


def _patched(name: str) -> DiagnosticDraft:
    return DiagnosticDraft(
        code="component-patched-runtime",
        cause=f"changed `{name}` for every component in its process",
        hint="Subclass or wrap it instead. In Langflow the change would reach other flows.",
        field="code",
    )


def _differ(now: Any, before: Any) -> bool:
    try:
        return bool(now != before)
    except Exception:
        return True


def _holds(now: Any, before: dict[str, Any]) -> bool:
    try:
        return bool(now == before or before.items() <= now.items())  # The first is quicker.
    except Exception:
        return False


def _grew(now: Any, before: dict[str, Any]) -> bool:
    # Python adds some dunder attributes on first use.
    return any(not name.startswith("__") for name in now.keys() - before.keys())
