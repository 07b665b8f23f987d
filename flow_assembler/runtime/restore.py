"""`restore`, which imports lfx only when it is called."""

from typing import Any

from flow_assembler.model.graph import Graph
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings


def restore(
    graph: Graph, *, user_id: str | None = None, flow_id: str | None = None, settings: Settings | None = None
) -> Any:
    """An `lfx.graph.Graph` with fresh live components, ready for `arun`. This executes the flow's Python.

    Raises `RestoreError` if a source is damaged or not allowed, a file is not the user's, or a constructor fails.
    """
    installed_release()
    from flow_assembler.runtime import runnable

    return runnable.restore(graph, user_id, flow_id, settings)
