"""Keeps the values of password fields out of messages and printed graphs."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import accumulate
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
_QUOTED = re.compile(r"(?<!\w)(['`])(.+?)\1(?!\w)", re.DOTALL)
# As modules, packages and labels are named, and keys are not.
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]++|[A-Z]{1,5}+)\d{0,2}+(?:[-_. ]|$))++")
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+)*")
_IMPORT = re.compile(r"^[ \t]*+((?:from|import) [\w., ]*+)", re.MULTILINE)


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


def scrub(text: str, secrets: Collection[str], public: Collection[str] = ()) -> str:
    """For text that is not ours. A `public` name stays readable, unless it holds a whole secret."""
    hidden = [False] * len(text)
    long_secrets = "\0".join(secret for secret in secrets if len(secret) >= _FRAGMENT)
    for start in range(len(text) - _FRAGMENT + 1 if long_secrets else 0):
        if text[start : start + _FRAGMENT] in long_secrets:
            hidden[start : start + _FRAGMENT] = [True] * _FRAGMENT
    for name in _DOTTED_NAME.finditer(text) if public else ():
        if name[0] in public:
            hidden[name.start() : name.end()] = [False] * len(name[0])
    for secret in secrets:
        if secret in text:
            # A placeholder such as "x" is hidden where it stands alone, not in every word.
            pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for match in re.finditer(pattern, text):
                hidden[match.start() : match.end()] = [True] * len(secret)
    return "".join(
        character if not hidden[index] else "" if index and hidden[index - 1] else MASK
        for index, character in enumerate(text)
    )


def scrub_draft(cause: str, hint: str | None, code: str, secrets: Collection[str]) -> tuple[str, str | None]:
    """For our cause and hint about a component with this code. An exception's text follows the cause's colon."""
    if not secrets:
        return cause, hint
    cause, public = _without_keys(cause, secrets), public_names(code)
    own, colon, quoted = cause.partition(": ")
    own = _scrub_sentence(own, secrets, public)
    if hint and MASK in own:  # The hint may spell that name in another way, as when it guesses a module's package.
        hint = _QUOTED.sub(f"'{MASK}'", _without_keys(hint, {*secrets, *map(_like_a_package, secrets)}))
    return own + colon + scrub(quoted, secrets, public), hint and _scrub_sentence(hint, secrets, public)


def _scrub_sentence(sentence: str, secrets: Collection[str], public: Collection[str]) -> str:
    """For a sentence of ours, in which only the names in quotes come from the flow.

    To mask our own words would make it unreadable, and would tell whoever knows them a part of the secret.
    """

    def scrub_name(quoted: re.Match[str]) -> str:
        quote, name = quoted.groups()
        is_known = _like_a_package(name) in map(_like_a_package, public)
        is_plain = is_known or (_WORDS.fullmatch(name) and name not in secrets)
        return quoted[0] if is_plain else quote + scrub(name, secrets) + quote

    return _QUOTED.sub(scrub_name, _without_keys(sentence, secrets))


def _without_keys(text: str, secrets: Collection[str]) -> str:
    """Hides, wherever they stand, the secrets that no words of ours look like."""
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        if len(secret) >= _FRAGMENT and not _WORDS.fullmatch(secret):
            text = text.replace(secret, MASK)
    return text


def public_names(code: str) -> frozenset[str]:
    """The modules and names that the code imports. A secret may well mention one, as a database's URL does."""
    names = (name for statement in _IMPORT.findall(code) for name in _DOTTED_NAME.findall(statement))
    return frozenset(prefix for name in names for prefix in accumulate(name.split(".", 9), "{}.{}".format))


def _like_a_package(name: str) -> str:
    return name.replace("_", "-").replace(".", "-").lower()


def redact(outcome: Outcome) -> Outcome:
    """The outcome as it may be printed. Its graph no longer runs with the real secrets."""
    if outcome.graph is None:
        return outcome
    graph = outcome.graph.model_copy(update={"vertices": [_masked(vertex) for vertex in outcome.graph.vertices]})
    return outcome.model_copy(update={"graph": graph})


def _masked(vertex: Vertex) -> Vertex:
    params, fields = dict(vertex.params), {}
    for name, field in _secret_fields(vertex).items():
        fields[name] = field | {key: MASK for key in ("value", "default") if field.get(key)}
        if getattr(params.get(name), "value", None):
            params[name] = ValueParam(value=MASK)
    return vertex.with_fields(fields, params=params)


def _secret_fields(vertex: Vertex) -> dict[str, Json]:
    secret = {name: field for name, field in vertex.fields.items() if is_secret(field)}
    return {name: field for name, field in secret.items() if not _only_names_a_variable(vertex, name, field)}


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
