"""What a flow depends on."""

import hashlib
import re

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.graph import Json

_NAME = re.compile(r"[^\W\d][\w .-]{0,79}")
_LIKE_A_KEY = re.compile(r"^sk-|[^\W_]{20}|(\d\D*){5}")


class Usage(Model):
    """Each list is sorted, and holds a name once."""

    components: list[str] = Field(default_factory=list, description="Component types, as saved.")
    models: list[str] = Field(default_factory=list, description="The chosen language and embedding models.")
    variables: list[str] = Field(default_factory=list, description="The names of global variables.")
    packages: list[str] = Field(default_factory=list, description="Packages besides lfx, by their names on PyPI.")


def variable_name(field: Json) -> str | None:
    """The global variable that a saved field is bound to.

    A flow written by a program may hold the key itself in a field that is marked as bound, so a value that looks
    like a key is not taken for a name.
    """
    value = field.get("value")
    return value if field.get("load_from_db") and isinstance(value, str) and _is_name(value) else None


def public_name(variable: str) -> str:
    """The name, or for one that may be a key, enough of its hash to look it up and too little to learn it."""
    return variable if _is_name(variable) else f"#{hashlib.sha256(variable.encode(errors='replace')).hexdigest()[:4]}"


def _is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not _LIKE_A_KEY.search(text)
