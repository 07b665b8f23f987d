"""From bytes, text or a dict to the flows inside, whatever wraps them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from flow_assembler.flows import limits
from flow_assembler.model.base import clone
from flow_assembler.model.diagnostics import diagnose, listing
from flow_assembler.model.errors import FlowError
from flow_assembler.model.graph import Json
from flow_assembler.settings import Settings

Flow = bytes | str | Json

# Turns digits into 0, and whatever may stand around a number into a colon.
_NUMBER_SHAPES = bytes.maketrans(b"123456789,[]}- \t\r\n", b"000000000:::::::::")
_LONG_SHAPE_START = b":" + b"0" * 19
_STRING_OR_LONG_INTEGER = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?<![\d.eE+-])(-?\d{19,}+)(?![.eE])')


class SavedFlow(NamedTuple):
    name: str | None
    nodes: list[Any]
    edges: list[Any]


def to_bytes(flow: Flow, settings: Settings) -> bytes:
    """The flow as it travels. Every form goes through JSON, so a dict means what its saved file would."""
    if isinstance(flow, str):
        data = flow.encode(errors="surrogatepass")
    elif isinstance(flow, bytes | bytearray | memoryview):
        data = bytes(flow)
    else:
        data = _serialize(flow, settings)
    limits.enforce("max_flow_bytes", len(data), settings)
    return data


def _serialize(flow: Any, settings: Settings) -> bytes:
    try:  # Not orjson, which would write NaN as null. `clone` turns a row's UUIDs and times into text.
        return json.dumps(flow, check_circular=False, separators=(",", ":"), default=clone).encode()
    except RecursionError:
        raise limits.too_deep(settings) from None
    except (TypeError, ValueError):
        message = "The flow holds a Python object that JSON cannot express."
        raise FlowError(diagnose("invalid-json", message, "Pass only what `json.load` could return.")) from None


def parse(data: bytes, settings: Settings) -> Any:
    document = load(data, settings)
    refuse_long_integers(data)
    return document


def load(data: bytes, settings: Settings) -> Any:
    """Rounds an integer beyond 64 bits, so whoever goes on to use a flow has to `refuse_long_integers`."""
    data = _as_utf8(data)
    limits.enforce_before_parsing(data, settings)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:  # Its one exception; only the message tells the causes apart.
        if "depth" in error.msg or "recursion" in error.msg:
            raise limits.too_deep(settings) from None
        _decode(data, "utf-8")  # orjson does not say where a wrong byte is.
        raise _syntax_error(error) from None


def refuse_long_integers(data: bytes) -> None:
    """orjson reads one beyond 64 bits as a float, so two flows would share a hash."""
    data = _as_utf8(data)
    if _LONG_SHAPE_START not in data.translate(_NUMBER_SHAPES):  # Many times quicker than the exact search.
        return
    for match in _STRING_OR_LONG_INTEGER.finditer(data):
        if match[1] and not -(2**63) <= int(match[1][:22]) < 2**64:
            hint = "Put the number in quotes: a number field converts text exactly."
            raise _invalid_json("an integer does not fit in 64 bits", hint, *_position(data[: match.start()].decode()))


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else _decode(data, encoding).encode()


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace").removeprefix("\ufeff")
        cause = f"it is not valid {error.encoding.upper()}"
        raise _invalid_json(cause, "Save the file as UTF-8.", *_position(before)) from None


def split(document: Any) -> list[Any]:
    """The documents of the single flows in a collection; anything else stands for itself."""
    if isinstance(document, dict) and "nodes" not in document and "data" not in document:
        members = document.get("flows")
    else:
        members = document
    if isinstance(members, list) and any(isinstance(member, dict) for member in members):
        return members
    return [document]


def read_flow(flow: Flow, settings: Settings) -> SavedFlow:
    """One flow's nodes and edges, in objects that nobody else holds."""
    document, *others = split(parse(to_bytes(flow, settings), settings))
    if others:
        message = f"The input holds {len(others) + 1} flows, where one was expected."
        raise FlowError(diagnose("not-a-flow", message, "Split it with `read_flows`, as the command line does."))
    return read_document(document, settings)


def read_document(document: Any, settings: Settings) -> SavedFlow:
    limits.enforce_json_depth(document, _groups(document), settings)
    return unwrap(document)


def at(value: Any, *path: str) -> Any:
    """What stands at this path of keys, or None. Any JSON may stand anywhere on the way."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def inner_flow(node: Any) -> Json | None:
    """The object with a group's `nodes` and `edges`, if the node is a well-formed group."""
    inner = at(node, "data", "node", "flow", "data")
    return inner if isinstance(at(inner, "nodes"), list) and isinstance(inner.get("edges"), list) else None


def _groups(document: Any) -> Iterator[Json]:
    """Each group's inner flow."""
    try:
        pending = list(unwrap(document).nodes)
    except FlowError:
        return
    while pending:
        if inner := inner_flow(pending.pop()):
            pending += inner["nodes"]
            yield inner


def unwrap(document: Any) -> SavedFlow:
    name = None
    for wrapper in ("flow", "data", None):
        if isinstance(document, dict):
            if name is None and isinstance(document.get("name"), str):
                name = document["name"]
            if wrapper in document and (isinstance(document[wrapper], dict) or "nodes" not in document):
                document = document[wrapper]
    if not isinstance(document, dict):
        raise _not_a_flow(f"found {json_type(document)} where an object with `nodes` and `edges` should be")
    for part in ("nodes", "edges"):
        if part not in document:
            raise _not_a_flow(f"it has no `{part}` (its keys: {listing(document)})")
        if not isinstance(document[part], list):
            raise _not_a_flow(f"its `{part}` is {json_type(document[part])}, not a list")
    return SavedFlow(name, document["nodes"], document["edges"])


def json_type(value: Any) -> str:
    """Describes a value without quoting it, since it may be a secret."""
    names = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
    return names.get(type(value), "a number")


def _not_a_flow(cause: str) -> FlowError:
    return FlowError(diagnose("not-a-flow", f"This is not a flow: {cause}.", "Export the flow from Langflow again."))


def _invalid_json(cause: str, hint: str, line: int, column: int) -> FlowError:
    message = f"The input is not valid JSON at line {line}, column {column}: {cause}."
    return FlowError(diagnose("invalid-json", message, hint, line=line, column=column))


def _syntax_error(error: orjson.JSONDecodeError) -> FlowError:
    found = error.doc[error.pos : error.pos + 9]
    if not error.doc or error.doc.isspace():
        hint = "The input is empty. Export the flow from Langflow again."
    elif found.startswith("```"):
        hint = "Remove the Markdown code fence around the JSON."
    elif found.startswith(("NaN", "Infinity", "-Infinity")):
        hint = "JSON has no NaN or Infinity: write null, or put the word in quotes."
    elif "trailing comma" in error.msg:
        hint = "Remove the comma before the closing bracket."
    else:
        hint = "Mend the text there, or export the flow from Langflow again."
    return _invalid_json(error.msg, hint, error.lineno, error.colno)


def _position(before: str) -> tuple[int, int]:
    """The line and column of what follows this text."""
    return before.count("\n") + 1, len(before) - before.rfind("\n")
