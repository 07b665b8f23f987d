"""A restored graph that goes on past a failure, and down both sides of a router."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache, cached_property, partial
from typing import Any, Protocol

from lfx.custom.custom_component.component import Component
from lfx.graph.schema import ResultData
from lfx.graph.vertex.exceptions import NoComponentInstanceError
from lfx.graph.vertex.vertex_types import ComponentVertex

from flow_assembler.model.graph import Json
from flow_assembler.runtime.running.runnable import RunnableGraph

_MOST_ITEMS = 3


class Director(Protocol):
    def construct(self, vertex: Any) -> None: ...

    async def build(self, vertex: Any, build: Callable[[], Awaitable[Any]]) -> None: ...

    def stopped(self, vertex_id: str, output: str | None) -> None: ...

    def cut_short(self, vertex_id: str) -> None: ...


class DryGraph(RunnableGraph):
    director: Director

    @cached_property
    def turn(self) -> asyncio.Lock:
        """One vertex runs at a time, so that what happens can be put down to it."""
        return asyncio.Lock()

    def _create_vertex(self, node: Json) -> Any:
        vertex = super()._create_vertex(node)
        vertex.__class__ = _directed(vertex.__class__)
        return vertex

    def _instantiate_components_in_vertices(self) -> None:
        for vertex in self.vertices:
            self.director.construct(vertex)

    async def prepare_params(self, vertex: Any, params: Json) -> None:
        items = params.get("data") if vertex.is_loop else None
        if items is not None and hasattr(items, "__len__") and len(items) > _MOST_ITEMS and not isinstance(items, str):
            params["data"] = items[:_MOST_ITEMS]
            self.director.cut_short(vertex.id)

    def mark_branch(self, vertex_id: str, state: str, output_name: str | None = None) -> None:
        if self._must_choose(vertex_id):
            super().mark_branch(vertex_id, state, output_name)
        elif state == "INACTIVE":
            self.director.stopped(vertex_id, output_name)

    def exclude_branch_conditionally(self, vertex_id: str, output_name: str | None = None) -> None:
        if self._must_choose(vertex_id):
            super().exclude_branch_conditionally(vertex_id, output_name)
        else:
            self.director.stopped(vertex_id, output_name)

    def exclude_branches_conditionally(self, vertex_id: str, output_names: list[str]) -> None:
        if self._must_choose(vertex_id):
            super().exclude_branches_conditionally(vertex_id, output_names)
            return
        for name in output_names:
            self.director.stopped(vertex_id, name)

    def _must_choose(self, vertex_id: str) -> bool:
        """Or its cycle would never end."""
        return vertex_id in self.cycle_vertices or bool(self.get_vertex(vertex_id).is_loop)

    def _record_snapshot(self, vertex_id: str | None = None) -> None:
        """Nobody replays a dry run."""


class Absent(Component):
    """Later components ask the one before them for its name."""

    def get_output(self, name: str) -> Any:
        raise NoComponentInstanceError(name)  # lfx then takes the value from the vertex.

    def set_class_code(self) -> None:
        """lfx would read this file."""


def give_outputs(vertex: Any, values: Json) -> None:
    """Makes the vertex look built, with these values in place of its own."""
    own = vertex.results | values
    vertex.results, vertex.built, vertex.custom_component = own, True, Absent(_id=vertex.id)
    vertex.built_object = own if isinstance(vertex, ComponentVertex) else next(iter(own.values()), None)
    vertex.built_result, vertex.artifacts = vertex.built_object, {}
    vertex.set_result(ResultData(results=own, component_id=vertex.id))


@cache
def _directed(kind: Any) -> type:
    class Directed(kind):
        async def build(self, *arguments: Any, **options: Any) -> Any:
            async with self.graph.turn:
                await self.graph.director.build(self, partial(super().build, *arguments, **options))
            return self.built_object

        def built_object_repr(self) -> str:
            return ""

        async def _log_transaction_async(self, *_: Any, **__: Any) -> None:
            """lfx would write it to Langflow's database."""

    return Directed
