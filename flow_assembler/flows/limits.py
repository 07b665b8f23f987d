"""Refuses input that is past a limit, naming the setting."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import orjson

from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings, env_name

_SUBJECTS = {
    "max_flow_bytes": "The input is larger than {:,} bytes.",
    "max_vertices": "The flow has more than {:,} components or groups.",
    "max_edges": "The flow has more than {:,} edges.",
    "max_fields": "The flow's components have more than {:,} fields and outputs in all.",
    "max_group_depth": "Groups are nested more than {:,} deep.",
    "max_json_depth": "The JSON is nested more than {:,} deep.",
    "max_json_values": "The JSON holds more than {:,} values, as a table of very many rows does.",
    "max_zip_files": "The ZIP holds more than {:,} files.",
    "max_zip_bytes": "The ZIP unpacks to more than {:,} bytes.",
}
_ORJSON_DEPTH = 254
# In a wrapped flow the object with `nodes` stands at this depth, so a group's is given the same room.
_FLOW_DEPTH = 2
_SMALLEST_COMPONENT_BYTES = 2000  # Less JSON than this many components make is quickly parsed and then counted.
_CHUNK = 256 * 1024
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b",[{"))
_ALL_BUT_MARKS_AND_QUOTES = _ALL_BUT_MARKS.replace(b'"', b"")
# Keys that tell which parts the many values belong to. Each stands once or twice in such a part.
_TELLING_KEYS = {"max_vertices": b'"template"', "max_edges": b'"targetHandle"'}


def exceeded(setting: str, settings: Settings) -> FlowError:
    message = _SUBJECTS[setting].format(getattr(settings, setting))
    return FlowError(diagnose("limit-exceeded", message, f"Make it smaller, or raise {env_name(setting)}."))


def enforce(setting: str, amount: int, settings: Settings) -> None:
    if amount > getattr(settings, setting):
        raise exceeded(setting, settings)


def enforce_before_parsing(data: bytes, settings: Settings) -> None:
    # The editor gives each component this type. With one list of edges, all of them are one flow's.
    could_be_too_many = len(data) > settings.max_vertices * _SMALLEST_COMPONENT_BYTES
    if could_be_too_many and data.count(b'"genericNode"') > settings.max_vertices and data.count(b'"edges"') == 1:
        raise exceeded("max_vertices", settings)
    enforce_json_values(data, settings)


def enforce_json_values(data: bytes, settings: Settings) -> None:
    """A value of three bytes takes a hundred once it is parsed.

    Each value but the first follows a comma or an opening bracket, so those marks are counted.
    """
    most = settings.max_json_values
    could_be_too_many = len(data) > most and len(data.translate(None, _ALL_BUT_MARKS)) > most
    if could_be_too_many and any(so_far > most for so_far in accumulate(_marks_outside_strings(data))):
        for setting, key in _TELLING_KEYS.items():
            if data.count(key) > 2 * getattr(settings, setting):
                raise exceeded(setting, settings)
        raise exceeded("max_json_values", settings)


def _marks_outside_strings(data: bytes) -> Iterator[int]:
    is_in_string = is_escaped = False
    for start in range(0, len(data), _CHUNK):
        chunk = data[start + is_escaped : start + _CHUNK].replace(b"\\\\", b"")
        is_escaped = chunk.endswith(b"\\")
        parts = chunk.replace(b'\\"', b"").translate(None, _ALL_BUT_MARKS_AND_QUOTES).split(b'"')
        yield sum(map(len, parts[is_in_string::2]))
        is_in_string ^= len(parts) % 2 == 0


def too_deep(settings: Settings) -> FlowError:
    """For JSON of about a thousand levels. It cannot be read, so nothing shows which limit it is past."""
    hint = (
        f"Nest groups at most {settings.max_group_depth} deep ({env_name('max_group_depth')}), "
        f"and other values at most {settings.max_json_depth} ({env_name('max_json_depth')})."
    )
    return FlowError(diagnose("limit-exceeded", "The JSON is nested too deep to be read.", hint))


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
