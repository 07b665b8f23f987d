"""Keeps a paused run under its variables, its policy and its storage when lfx resumes it, or refuses to resume it.

lfx resumes by calling `Graph.from_payload` on the checkpoint's nodes, and would get a graph that knows none of them.
So our checkpoints hold no nodes, only the names by which to find a restored graph, and lfx alone cannot resume one.
"""

import copy
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from lfx.graph import Graph

from flow_assembler.model.errors import RestoreError
from flow_assembler.model.graph import Json

# The payload's only key. Where we are not imported, lfx's refusal quotes it.
_OURS = "resume inside flow_assembler.restore(...).resuming()"

_named: ContextVar[Any] = ContextVar("named", default=None)
_paused: WeakValueDictionary[str, Any] = WeakValueDictionary()
_lfx_from_payload = Graph.from_payload.__func__


def payload_for(graph: Any) -> Json:
    """What a checkpoint of this graph holds in place of the flow."""
    _paused[token := uuid.uuid4().hex] = graph
    return {_OURS: {"graph": token, "vertices": _vertex_ids(graph)}}


@contextmanager
def resuming_as(graph: Any) -> Iterator[None]:
    token = _named.set(graph)
    try:
        yield
    finally:
        _named.reset(token)


def _from_payload(cls: type, payload: Json, *arguments: Any, **options: Any) -> Any:
    match payload:
        case {**keys} if _OURS in keys:
            return _copy_of(payload[_OURS]["vertices"], _paused.get(payload[_OURS]["graph"]))
        case {"nodes": [{"assembled": _}, *_] as nodes}:  # A restored graph's own nodes, as in a stored checkpoint.
            return _copy_of([node["id"] for node in nodes], None)
    return _lfx_from_payload(cls, payload, *arguments, **options)


def _copy_of(vertex_ids: list[str], paused: Any) -> Any:
    for graph in (_named.get(), paused):
        if graph is not None and _vertex_ids(graph) == vertex_ids:
            return copy.deepcopy(graph)
    raise RestoreError(
        "The graph that paused is not in this process, and without it the run would lose its variables and its policy. "
        "Restore the same graph with the same arguments, and resume inside its `resuming()`."
    )


def _vertex_ids(graph: Any) -> list[str]:
    return [vertex.id for vertex in graph.vertices]


Graph.from_payload = classmethod(_from_payload)
