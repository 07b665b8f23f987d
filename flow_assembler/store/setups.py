"""The packages and policy that the workers and each Langflow have published, and how they differ."""

from collections.abc import Iterable
from contextlib import suppress

import orjson

from flow_assembler.model.base import Model, to_json
from flow_assembler.model.diagnostics import listing
from flow_assembler.model.errors import RedisFullError
from flow_assembler.settings import Settings
from flow_assembler.store.keys import setup_key
from flow_assembler.store.redis.operations import Operation, ask, scan

Setup = dict[str, str]  # As catalog/setup.py gives it.

_TTL_SECONDS = 30


class Difference(Model):
    name: str  # Of a package, or of one of Langflow's variables.
    langflow: str | None
    worker: str | None


def publish(settings: Settings, setup: Setup, *name: str, has_changed: bool = False) -> Operation[None]:
    """To be called every few seconds. It is kilobytes long, so it is sent only if Redis lacks it."""
    key = setup_key(settings.prefix, *name)
    with suppress(RedisFullError):
        if has_changed or not (yield from ask(("EXPIRE", key, _TTL_SECONDS))):
            yield from ask(("SET", key, to_json(setup), "EX", _TTL_SECONDS))


def compare(settings: Settings, environments: Iterable[str], own: Setup | None = None) -> Operation[list[Difference]]:
    """The workers of these environments with one's own Langflow, or else with each that is running."""
    running = set() if own else (yield from scan(setup_key(settings.prefix, "langflow", "*")))
    langflows = [own] if own else (yield from _read(running))
    workers = yield from _read(setup_key(settings.prefix, each) for each in environments)
    found = (
        Difference(name=name, langflow=langflow.get(name), worker=worker.get(name))
        for langflow in langflows
        for worker in workers
        for name in sorted(langflow.keys() | worker.keys())
        if langflow.get(name) != worker.get(name)
    )
    return list(dict.fromkeys(found))


def in_words(differences: list[Difference]) -> list[str]:
    policy = [each for each in differences if each.name.startswith("LANGFLOW_")]
    packages = [each for each in differences if each not in policy]
    lists = {
        "Versions differ, in Langflow and on a worker": [
            f"{each.name} {each.langflow} and {each.worker}" for each in packages if each.langflow and each.worker
        ],
        "A worker has packages that Langflow lacks": [each.name for each in packages if not each.langflow],
        "Langflow has packages that a worker lacks": [each.name for each in packages if not each.worker],
    }
    sentences = [
        f"{each.name} is {each.langflow or 'unset'} in Langflow, and {each.worker or 'unset'} on a worker."
        for each in policy
    ]
    return sentences + [f"{heading}: {listing(names)}." for heading, names in lists.items() if names]


def _read(keys: Iterable[str]) -> Operation[list[Setup]]:
    setups = []
    for key in sorted(keys):
        with suppress(ValueError, TypeError):
            setups.append(dict(orjson.loads((yield from ask(("GET", key))) or b"")))
    return setups
