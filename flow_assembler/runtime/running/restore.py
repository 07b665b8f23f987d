"""`restore`, which imports lfx only when it is called."""

from collections.abc import Mapping
from typing import Any

from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.graph import Graph
from flow_assembler.runtime.in_langflow.shield import shield_our_variables
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings, load_settings


def restore(
    graph: Graph,
    *,
    tweaks: Mapping[str, Any] | None = None,
    stream: bool = False,
    variables: Mapping[str, str] | None = None,
    read_environment: bool = False,
    session_id: str | None = None,
    user_id: str | None = None,
    flow_id: str | None = None,
    flow_name: str | None = None,
    handles_pauses: bool = False,
    settings: Settings | None = None,
) -> Any:
    """An `lfx.graph.Graph` with fresh live components, ready for `arun`. This executes the flow's Python.

    `tweaks` and `stream` are those of Langflow's run API. `variables` are the values of global variables. Only with
    `read_environment` are the others looked for in this process's environment, where the flow may name any variable.
    A graph that `must_pause` needs `handles_pauses`.

    Raises `RestoreError` if a source is damaged or not allowed, a tweak is refused, a file is not the user's, or a
    constructor fails.
    """
    if not isinstance(graph, Graph):
        raise ArgumentError("`restore` takes the `graph` of an outcome whose status is `assembled`.")
    if tweaks is not None and not isinstance(tweaks, Mapping):
        raise ArgumentError("`tweaks` must be a mapping, as in a request to Langflow's run API.")
    if variables is not None and not _maps_text_to_text(variables):
        raise ArgumentError("`variables` must map each global variable's name to its value, both as text.")
    if not isinstance(read_environment, bool):  # The text "false" would count as true.
        raise ArgumentError("`read_environment` must be True or False.")
    if not isinstance(session_id, str | None):
        raise ArgumentError("`session_id` must be text.")
    installed_release()
    shield_our_variables()
    from flow_assembler.runtime.running import run_scope, runnable

    given = None if variables is None else dict(variables)
    scope = run_scope.RunScope(settings or load_settings(), given, session_id, read_environment)
    names = {"user_id": user_id, "flow_id": flow_id, "flow_name": flow_name}
    return runnable.restore(graph, scope, tweaks=tweaks, stream=stream, handles_pauses=handles_pauses, **names)


def _maps_text_to_text(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(part, str) for pair in value.items() for part in pair)
