"""A graph as a dry run gets it: with stand-ins for its secrets, its global variables and its uploaded files."""

import re
from pathlib import PurePosixPath

from flow_assembler.model.graph import FileParam, Graph, Json, LinkParam, Param, ValueParam, Vertex
from flow_assembler.model.redaction import is_secret

SAMPLE = "Hello, this is a sample text."
FLOW_ID = "00000000-0000-4000-8000-00000000f10e"
# Marks a field whose real value the dry run does not know.
STANDS_IN = "_stands_in"
# Marks a node whose failure an inspection has told of already.
IS_EXPLAINED = "_is_explained"

_ADDRESS = re.compile(r"url|uri|endpoint|base|host", re.IGNORECASE)


def with_stand_ins(graph: Graph) -> Graph:
    return graph.model_copy(update={"vertices": list(map(_with_stand_ins, graph.vertices)), "groups": None})


def variable_stand_in(name: str) -> str:
    return "https://stand-in.example/" if _ADDRESS.search(name) else "stand-in"


def _with_stand_ins(vertex: Vertex) -> Vertex:
    fields: dict[str, Json] = {}
    params: dict[str, Param] = {}
    for name, field in vertex.fields.items():
        param = vertex.params.get(name)
        if isinstance(param, FileParam):
            paths = [param.path] if isinstance(param.path, str) else param.path
            own = [f"{FLOW_ID}/upload-{at}{_suffix(path)}" for at, path in enumerate(paths)]
            params[name] = file = FileParam(path=own[0] if isinstance(param.path, str) else own)
            fields[name] = field | {"file_path": file.path, "value": "", STANDS_IN: True}
        elif f"table:{name}" in vertex.load_from_db_fields:
            fields[name] = field | {STANDS_IN: True}
        elif is_secret(field) or name in vertex.load_from_db_fields:
            # Langflow may fill an empty key from a variable. Another empty secret is an option that is off.
            is_needed = field.get("value") or field.get("required") or name.endswith("api_key")
            value = variable_stand_in(name) if is_needed else ""
            fields[name] = field | {"value": value, "default": None, "load_from_db": False, STANDS_IN: True}
            params |= {} if isinstance(param, LinkParam | None) else {name: ValueParam(value=value)}
    return vertex.with_fields(fields, params=vertex.params | params) if fields else vertex


def _suffix(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,10}", suffix) else ""
