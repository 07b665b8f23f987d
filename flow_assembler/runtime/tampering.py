"""Notices when a component changes what all components share. It catches accidents, not an attacker.

Comparing every module after every vertex would take longer than constructing it. So a few owners that all components
rely on are always compared, and beyond those, whatever a component's source both names and assigns to.
"""

import asyncio
import builtins
import re
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from copy import copy
from itertools import accumulate
from types import ModuleType
from typing import Any, NamedTuple

import lfx.custom
import lfx.io
from cachetools import LRUCache, cached
from lfx.custom.custom_component.component import Component
from lfx.graph.vertex.base import Vertex
from lfx.schema.data import Data
from lfx.schema.message import Message

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.source import Source
from flow_assembler.runtime.imports import default_names

_CLASSES = (*Component.__mro__[:-1], Vertex, Data, Message, lfx.io.Output)
_MODULES = (builtins, lfx.custom, lfx.io)
# What nest_asyncio, gevent, freezegun and their like replace, with no assignment in the component's own source.
_OFTEN_PATCHED = ((asyncio, "run"), (socket, "socket"), (socket, "getaddrinfo"), (time, "time"), (time, "sleep"))
_ABSENT = object()

# The text is searched, not parsed, which is ten times as quick. A name too many costs only a comparison.
_NAME = re.compile(r"\b[^\W\d]\w{0,99}(?:\.\w{1,100}){0,20}")
_ASSIGNED = re.compile(
    r"""
      \.(?<!self\.)(\w+)(?:\s{0,9},[\w., ]{0,200})?[ ]{0,9}(?:[-+*/|&]|:[^=\n]{1,99})?=(?!=)
    | del[ ][\w.]{1,200}\.(\w+)
    | (?:[lt]attr|patch\.object)\([^,\n]{1,200},\s{0,99}["'](\w+)
    | patch\(\s{0,99}["'][\w.]{1,200}\.(\w+)
    | \[["'](\w+)["']\][ ]{0,9}=(?!=)
    """,
    re.VERBOSE,
)
_FILLED = re.compile(
    r"""\b(\w{1,100})(?:
        \[[^\n=]{1,200}\][ ]{0,9}=(?!=) | [ ]{0,9}[+|]=
      | \.(?:append|extend|insert|add|update|setdefault|pop|remove|discard|clear)\(
    )""",
    re.VERBOSE,
)


class _Reach(NamedTuple):
    """The names in a source: all of them, those of attributes that it sets, and those of containers that it fills."""

    names: frozenset[str]
    assigned: frozenset[str]
    filled: frozenset[str]


class _Place(NamedTuple):
    label: str
    namespace: Mapping[str, Any]
    name: str
    is_filled: bool = False


class Baseline:
    def __init__(self, trusted: frozenset[str] = frozenset()) -> None:
        """`trusted` holds the SHA-256 of sources that are known to patch nothing, and so need not be searched."""
        self._trusted = trusted
        self._source: Source | None = None
        self._places: LRUCache[tuple[str, int], list[_Place]] = LRUCache(256)
        self._always = [_Place(f"{owner.__name__}.{name}", vars(owner), name) for owner, name in _OFTEN_PATCHED]
        self.accept()

    def expect(self, source: Source) -> None:
        """Called before the source runs."""
        self._source = None if source.sha256 in self._trusted else source
        self._take_places()

    def accept(self) -> None:
        """Takes the present state for the one to compare with."""
        self._attributes: list[tuple[Any, dict[str, Any]]] = [
            (owner, dict(vars(owner))) for owner in (*_CLASSES, *_MODULES)
        ]
        self._containers = [
            (f"Component.{name}", value, len(value)) for name, value in vars(Component).items() if type(value) is list
        ]
        self._take_places()

    def check(self) -> DiagnosticDraft | None:
        """What differs from the accepted state. Equal objects compare by identity, so this takes microseconds."""
        for owner, before in self._attributes:
            now = vars(owner)
            if not _holds(now, before) or (isinstance(owner, type) and len(now) != len(before) and _grew(now, before)):
                return _patched(owner.__name__)
        for name, container, size in self._containers:
            if len(container) != size:
                return _patched(name)
        for place, value, contents in self._values:
            if place.namespace.get(place.name, _ABSENT) is not value or (place.is_filled and _differ(value, contents)):
                return _patched(place.label)
        return None

    def _take_places(self) -> None:
        places = self._always
        if source := self._source:
            if (key := (source.sha256, len(sys.modules))) not in self._places:
                self._places[key] = [*places, *_places(_reach(source))]
            places = self._places[key]
        values = [(place, place.namespace.get(place.name, _ABSENT)) for place in places]
        self._values = [(place, value, copy(value) if place.is_filled else None) for place, value in values]


@cached(LRUCache(1024), key=lambda source: source.sha256)
def _reach(source: Source) -> _Reach:
    names: set[str] = set()
    for dotted in set(_NAME.findall(source.text)):
        parts = dotted.split(".")
        names.update(parts, accumulate(parts, "{}.{}".format))
    assigned = {name for groups in _ASSIGNED.findall(source.text) for name in groups if name}
    return _Reach(frozenset(names), frozenset(assigned), frozenset(_FILLED.findall(source.text)))


def _places(reach: _Reach) -> Iterator[_Place]:
    """In each module and class to which the source's names lead."""
    if not (reach.assigned or reach.filled):
        return
    pending = [known.get(name) for known in (sys.modules, default_names()) for name in sorted(reach.names)][::-1]
    seen = set()
    while pending:
        owner = pending.pop()
        if id(owner) in seen or not issubclass(type(owner), ModuleType | type):
            continue
        seen.add(id(owner))
        label, namespace = _opened(owner)
        pending += [namespace[name] for name in sorted(namespace.keys() & reach.names)]
        for name in reach.assigned:
            yield _Place(f"{label}.{name}", namespace, name)
        for name in namespace.keys() & reach.filled:
            if type(namespace[name]) in (list, dict, set):
                yield _Place(f"{label}.{name}", namespace, name, is_filled=True)


def _opened(owner: Any) -> tuple[str, Mapping[str, Any]]:
    """Its name and its attributes, read so that a module that loads lazily is not woken."""
    if issubclass(type(owner), type):
        return type.__getattribute__(owner, "__name__"), type.__getattribute__(owner, "__dict__")
    namespace = ModuleType.__getattribute__(owner, "__dict__")
    return namespace.get("__name__", ""), namespace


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
        return bool(before.items() <= now.items())
    except Exception:
        return False


def _grew(now: Any, before: dict[str, Any]) -> bool:
    # Python adds some dunder attributes on first use.
    return any(not name.startswith("__") for name in now.keys() - before.keys())
