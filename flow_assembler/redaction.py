"""Keeps the values of password fields out of messages and printed graphs."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from flow_assembler.graph import Graph, Json, ValueParam, Vertex
from flow_assembler.model import to_json
from flow_assembler.outcomes import Outcome

MASK = "***"

# An exception may quote a slice of a key, so any run of a secret this long counts as the secret.
_FRAGMENT = 8
_SECRET_INPUTS = ("SecretStrInput", "MultilineSecretInput")


def is_secret(field: Json) -> bool:
    return bool(field.get("password")) or field.get("_input_type") in _SECRET_INPUTS


def secrets_of(graph: Graph) -> set[str]:
    """Each secret as saved, as converted, and as `repr` and JSON would escape it."""
    values = [
        [field.get("value"), field.get("default"), getattr(vertex.params.get(name), "value", None)]
        for vertex in graph.vertices
        for name, field in _secret_fields(vertex).items()
    ]
    plain = set(filter(None, _texts(values)))
    return plain | {repr(text)[1:-1] for text in plain} | {to_json(text).decode()[1:-1] for text in plain}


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
    return {name: field for name, field in template.items() if isinstance(field, dict) and is_secret(field)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
