"""What a file's own fields tell: a secret that an export has taken out, and one that it has left in."""

import re
from collections.abc import Iterator

from flow_assembler.fixes.canvas import Canvas
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.diagnostics import Diagnostic, diagnose
from flow_assembler.model.graph import Json
from flow_assembler.model.redaction import is_secret
from flow_assembler.model.usage import variable_name

_SECRET_NAME = re.compile(
    r"(^|_)(passw(or)?d|secret|credentials?)(_|$)"
    r"|(^|_)(token|dsn|cookie|authorization|(api|access|private)_?key|connection_string|database_ur[il])$",
    re.IGNORECASE,
)
# A variable's name, a blank to fill in, a mask, or an address with no login: some templates hold these.
_NO_KEY = re.compile(r"[A-Z]+\d?(_[A-Z]+\d?)+|\$?\{+ ?\w+ ?\}+|<[\w -]+>|[*xX.]*|https?://[\w.:-]+(/[a-z]*\d?)*")
_HINT = "Keep the key in a global variable, and choose that in the field. If the file was shared, replace the key."


def canvas_of(file: FlowFile) -> Canvas:
    return Canvas(file.canonical.parsed() if file.canonical else {"nodes": [], "edges": []})


def literal_secrets(canvas: Canvas) -> Iterator[Diagnostic]:
    for place in canvas.components():
        for name, field in place.node.fields.items():
            if is_secret(field) and any(map(_holds_a_key, (field, place.live_field(name)))):
                message = f"{place.node.label} has a secret written out in its field {place.node.field_label(name)}."
                yield diagnose("literal-secret", message, _HINT, vertex_id=place.id, field=name)


def lacks_only_a_secret(found: Diagnostic, canvas: Canvas) -> bool:
    if found.code != "required-input-missing" or not (place := canvas.places.get(found.vertex_id or "")):
        return False
    field = place.live_field(name := found.field or "")
    was_nulled = field.get("type") == "str" and field.get("value", "") is None  # As for a URL with a password.
    return is_secret(field) or was_nulled or bool(field.get("load_from_db") or _SECRET_NAME.search(name))


def _holds_a_key(field: Json) -> bool:
    value = field.get("value")
    return isinstance(value, str) and not variable_name(field) and not _NO_KEY.fullmatch(value.strip())
