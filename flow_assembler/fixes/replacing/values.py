"""Carries the values of a saved node's fields into a new node's, and tells of those that have no place."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.moves import StuckError
from flow_assembler.fixes.replacing.renames import Renames
from flow_assembler.flows.reading import json_type
from flow_assembler.model.diagnostics import listing
from flow_assembler.model.graph import Json
from flow_assembler.model.overrides import is_file_field
from flow_assembler.model.redaction import is_secret

_ADDRESS = re.compile(r"(^|_)(url|uri|endpoint|base|host|proxy)($|_)")
_NUMBERS = ("int", "float", "slider")
_TEXTS = ("str", "prompt", "mustache", "query")
# The providers' own, which some components spell out as a default.
_USUAL_ADDRESSES = re.compile(r"https://api\.(anthropic\.com|openai\.com/v1)/?")


def is_set(field: Json) -> bool:
    return bool(field.get("file_path")) or field.get("value") not in (None, "", [], [""], {})


def is_address(name: str, field: Json) -> bool:
    is_in_use = field.get("show", True) and is_set(field) and not _USUAL_ADDRESSES.fullmatch(str(field.get("value")))
    return bool(_ADDRESS.search(name) and is_in_use)


def carry(old: Mapping[str, Json], template: Json, renames: Renames) -> set[str]:
    """Returns the names of the old fields that it has carried."""
    carried = set()
    for name, field in old.items():
        new = template.get(name if name in template else renames.inputs.get(name, name))
        if isinstance(new, dict) and _carry_one(field, new, renames):
            carried.add(name)
    return carried


def _carry_one(old: Json, new: Json, renames: Renames) -> bool:
    value = old.get("value")
    if not is_set(old):
        # A text that was cleared stays so. Other fields have had many ways to be empty.
        if (
            isinstance(value, str)
            and old.get("type") in _TEXTS
            and new.get("type") in _TEXTS
            and not new.get("options")
        ):
            new |= {"value": [] if new.get("list") else "", "load_from_db": False}
        return True
    if is_file_field(old) != is_file_field(new):
        return False
    if is_file_field(new):
        new |= {key: _in_shape(old.get(key) or "", new) for key in ("value", "file_path")}
        return True
    if new.get("type") in _TEXTS:
        value = _in_shape(value, new)
    if isinstance(value, str) and value not in (new.get("options") or ()):
        value = renames.choices.get(value, value)
        # Some lists are filled by the server, or by a request to the service.
        new |= {"options": old.get("options", [])} if new.get("options") == [] else {}
    if not _fits(value, old, new):
        return False
    new["value"] = value
    new |= {"load_from_db": bool(old.get("load_from_db"))} if old.get("load_from_db") or "load_from_db" in new else {}
    new |= {"advanced": False} if old.get("advanced") is False and old.get("show") else {}
    return True


def _in_shape(value: Any, field: Json) -> Any:
    """One value or a list of them, as the field wants."""
    if field.get("list"):
        return value if isinstance(value, list) else [value] * bool(value)
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _fits(value: Any, old: Json, new: Json) -> bool:
    kinds = {old.get("type"), new.get("type")} if isinstance(old.get("type"), str) else set()
    if kinds and any(kinds <= set(family) for family in (_NUMBERS, _TEXTS, [new.get("type")])):
        return True
    return new.get("type") != "other" and is_set(new) and json_type(value) == json_type(new["value"])


def tell_of_dropped(place: Place, old: Mapping[str, Json], names: Iterable[str]) -> list[str]:
    dropped = [name for name in names if is_set(old[name]) and old[name].get("show", True)]
    has_key = any(is_secret(field) for field in old.values())
    if address := next((name for name in dropped if has_key and is_address(name, old[name])), None):
        raise StuckError(f"The installed component has no {place.field_name(address)}, so its key would go elsewhere.")
    described = [place.field_name(name) + _shown(old[name]) for name in dropped]
    # Every one is named.
    return [f"no longer has {listing(described[at : at + 8])}" for at in range(0, len(described), 8)]


def _shown(field: Json) -> str:
    """Any text may be a secret."""
    value = None if is_secret(field) else field.get("value")
    if isinstance(value, bool):
        return f" ({'on' if value else 'off'})"
    return f" ({value})" if isinstance(value, int | float) else ""
