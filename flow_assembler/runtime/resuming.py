"""Keeps a paused run under its variables, its policy and its storage when lfx resumes it.

lfx resumes by calling `Graph.from_payload` on the checkpoint's nodes, and would get a graph that knows none of them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from lfx.graph import Graph

from flow_assembler.model.graph import Json

_rebuild: ContextVar[Callable[[Json], Any] | None] = ContextVar("rebuild", default=None)
_lfx_from_payload = Graph.from_payload.__func__


@contextmanager
def rebuilding_with(rebuild: Callable[[Json], Any]) -> Iterator[None]:
    """`rebuild` returns None for a payload that it leaves to lfx."""
    token = _rebuild.set(rebuild)
    try:
        yield
    finally:
        _rebuild.reset(token)


def _from_payload(cls: type, payload: Json, *arguments: Any, **options: Any) -> Any:
    rebuild = _rebuild.get()
    rebuilt = rebuild(payload) if rebuild else None
    return _lfx_from_payload(cls, payload, *arguments, **options) if rebuilt is None else rebuilt


Graph.from_payload = classmethod(_from_payload)
