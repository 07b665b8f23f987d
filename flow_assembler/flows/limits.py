"""Refuses input that is past a limit, naming the setting."""

from collections.abc import Iterable
from typing import Any

import orjson

from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings, env_name

_SUBJECTS = {
    "max_flow_bytes": "The input is larger than {:,} bytes.",
    "max_vertices": "The flow has more than {:,} components or groups.",
    "max_edges": "The flow has more than {:,} edges.",
    "max_group_depth": "Groups are nested more than {:,} deep.",
    "max_json_depth": "The JSON is nested more than {:,} deep.",
    "max_zip_files": "The ZIP holds more than {:,} files.",
    "max_zip_bytes": "The ZIP unpacks to more than {:,} bytes.",
}
_ORJSON_DEPTH = 254
# In a wrapped flow the object with `nodes` stands at this depth, so a group's is given the same room.
_FLOW_DEPTH = 2


def exceeded(setting: str, settings: Settings) -> FlowError:
    message = _SUBJECTS[setting].format(getattr(settings, setting))
    return FlowError(diagnose("limit-exceeded", message, f"Make it smaller, or raise {env_name(setting)}."))


def enforce(setting: str, amount: int, settings: Settings) -> None:
    if amount > getattr(settings, setting):
        raise exceeded(setting, settings)


def enforce_json_depth(document: Any, groups: Iterable[object], settings: Settings) -> None:
    """`groups` are the objects in the document that hold a group's `nodes`."""
    if _is_shallow(document, settings.max_json_depth):
        return
    # Each group costs six levels, which would make this limit hide the one on groups: they count afresh.
    afresh = set(map(id, groups))
    pending = [(document, 1)]
    while pending:
        value, depth = pending.pop()
        if id(value) in afresh:
            depth = _FLOW_DEPTH
        enforce("max_json_depth", depth, settings)
        items = value.values() if isinstance(value, dict) else value
        pending += [(item, depth + 1) for item in items if isinstance(item, dict | list)]


def _is_shallow(document: Any, depth: int) -> bool:
    """Lets orjson's own depth limit do the measuring, which is far faster than a walk in Python."""
    for _ in range(_ORJSON_DEPTH - depth):
        document = [document]
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError:
        return False
    return True
