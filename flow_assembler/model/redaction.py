"""Keeps the values of password fields out of messages and printed graphs."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from flow_assembler.model.graph import Graph, Json, ValueParam, Vertex
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.usage import variable_name

MASK = "***"
# Marks a field that stands in for a secret one. `password` would do, but it also decides which variables are listed.
REPLACES_SECRET = "_replaces_secret"

# An exception may quote a slice of a key, so any run of a secret this long counts as the secret.
_FRAGMENT = 8
_SECRET_INPUTS = ("SecretStrInput", "MultilineSecretInput")


def is_secret(field: Json) -> bool:
    return bool(field.get("password") or field.get(REPLACES_SECRET)) or field.get("_input_type") in _SECRET_INPUTS


def secrets_of(graph: Graph) -> set[str]:
    """Each secret as saved and as converted, in all its spellings."""
    values = [
        [field.get("value"), field.get("default"), getattr(vertex.params.get(name), "value", None)]
        for vertex in graph.vertices
        for name, field in _secret_fields(vertex).items()
    ]
    return spellings_of(values)


def spellings_of(values: Any) -> set[str]:
    """Each text in a JSON value, and how Python, JSON and URLs would escape it."""
    plain = set(filter(None, _texts(values)))
    return {spelling for text in plain for spelling in _spellings(text)}


def scrub(text: str, secrets: Collection[str]) -> str:
    hidden = [False] * len(text)
    long_secrets = "\0".join(secret for secret in secrets if len(secret) >= _FRAGMENT)
    for start in range(len(text) - _FRAGMENT + 1 if long_secrets else 0):
        if text[start : start + _FRAGMENT] in long_secrets:
            hidden[start : start + _FRAGMENT] = [True] * _FRAGMENT
    for secret in secrets:
        if len(secret) < _FRAGMENT and secret in text:
            # A placeholder such as "x" is hidden where it stands alone, not in every word.
            pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for match in re.finditer(pattern, text):
                hidden[match.start() : match.end()] = [True] * len(secret)
    return "".join(
        character if not hidden[index] else "" if index and hidden[index - 1] else MASK
        for index, character in enumerate(text)
    )


def redact(outcome: Outcome) -> Outcome:
    """The outcome as it may be printed. Its graph no longer runs with the real secrets."""
    if outcome.graph is None:
        return outcome
    graph = outcome.graph.model_copy(update={"vertices": [_masked(vertex) for vertex in outcome.graph.vertices]})
    return outcome.model_copy(update={"graph": graph})


def _masked(vertex: Vertex) -> Vertex:
    params = dict(vertex.params)
    template = dict(vertex.node["node"]["template"])
    for name, field in _secret_fields(vertex).items():
        template[name] = field | {key: MASK for key in ("value", "default") if field.get(key)}
        if getattr(params.get(name), "value", None):
            params[name] = ValueParam(value=MASK)
    node = vertex.node | {"node": vertex.node["node"] | {"template": template}}
    return vertex.model_copy(update={"params": params, "node": node})


def _secret_fields(vertex: Vertex) -> dict[str, Json]:
    template = vertex.node["node"]["template"]
    return {
        name: field
        for name, field in template.items()
        if isinstance(field, dict) and is_secret(field) and not _only_names_a_variable(vertex, name, field)
    }


def _only_names_a_variable(vertex: Vertex, name: str, field: Json) -> bool:
    """A global variable's name is no secret. Its value is, and is never in a graph."""
    variable = variable_name(field) if name in vertex.load_from_db_fields else None
    bound = getattr(vertex.params.get(name), "value", None)
    return variable is not None and bound == variable and field.get("default") in (None, "", variable)


def _spellings(text: str) -> list[str]:
    literals = [
        repr(text),
        ascii(text),
        repr(text.encode())[1:],
        json.dumps(text),
        json.dumps(text, ensure_ascii=False),
    ]
    return [text, quote(text), quote_plus(text), *(literal[1:-1] for literal in literals)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
