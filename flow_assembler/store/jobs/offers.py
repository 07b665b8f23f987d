"""The parts of a large flow, as its job offers them to idle slots and as those take them. offers.lua says how."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import orjson

from flow_assembler.model.records import Part
from flow_assembler.settings import Settings
from flow_assembler.store.cache import frames
from flow_assembler.store.keys import TenantKeys, invitations_key, split_ref, workers_key
from flow_assembler.store.redis.operations import Command, Operation, ask, send
from flow_assembler.store.redis.scripts import Script

TASK_NAME = "flow_assembler.help"

_OFFER = Script("offer")
_HELP = Script("help")
_UNOPENED_SECONDS = 60


class Offer(NamedTuple):
    ref: str
    token: str
    environment: str

    @property
    def tenant(self) -> str:
        return split_ref(self.ref)[0]


def count_slots(settings: Settings, environment: str) -> Operation[int]:
    """Those of the live workers that hear this environment's invitations."""
    beats = yield from ask(("HVALS", workers_key(settings.prefix)))
    workers = (orjson.loads(beat)["worker"] for beat in beats)
    return sum(
        each["concurrency"] for each in workers if each["environment"] == environment and "large" in each["queues"]
    )


def open_offer(settings: Settings, offer: Offer, parts: Sequence[Part], invitations: int) -> Operation[None]:
    key = TenantKeys(settings.prefix, offer.tenant).parts(offer.token)
    packed = [frames.pack([part.digests, part.sources], part.data) for part in parts]
    # The parts stay out of the script, since Lua would copy them. So a full Redis refuses them, too.
    store: list[Command] = [("DEL", key), ("RPUSH", key, *packed), ("EXPIRE", key, _UNOPENED_SECONDS)]
    yield from send(("MULTI",), *store, _call(_OFFER, settings, offer, step="open", invitations=invitations), ("EXEC",))


def take_front(settings: Settings, offer: Offer) -> Operation[bool]:
    """Whether no helper had taken the job's next part."""
    return bool((yield from ask(_call(_OFFER, settings, offer, step="take"))))


def await_done(settings: Settings, offer: Offer, most: int, seconds: float) -> Operation[int]:
    """How many more parts the helpers have done."""
    key = TenantKeys(settings.prefix, offer.tenant).replies(offer.token)
    popped = yield from ask(("BLMPOP", seconds, 1, key, "LEFT", "COUNT", most))
    return len(popped[1]) if popped else 0


def close_offer(settings: Settings, offer: Offer, invitations: int) -> Operation[None]:
    yield from ask(_call(_OFFER, settings, offer, step="close", invitations=invitations))


def take_back(
    settings: Settings, offer: Offer, number: int, yields_to: Collection[str], *, has_done: bool = False
) -> Operation[Part | None]:
    """A helper's next part. Once it has done one, none if a job waits for the slot."""
    packed = yield from ask(_call(_HELP, settings, offer, number=number, yields_to=list(yields_to), has_done=has_done))
    if not packed:
        return None
    line, data = frames.split(packed)
    digests, sources = orjson.loads(line)
    return Part(digests, sources, data)


def standing(
    settings: Settings, offer: Offer, yields_to: Collection[str]
) -> Operation[Literal["closed", "needed", "free"]]:
    """Whether the offer has ended, or else whether a job waits in one of these queues."""
    answer: Literal["closed", "needed", "free"] = (
        yield from ask(_call(_HELP, settings, offer, only_ask=True, yields_to=list(yields_to)))
    ).decode()
    return answer


def _call(script: Script, settings: Settings, offer: Offer, **options: object) -> Command:
    queue = invitations_key(settings.prefix, offer.environment)
    return script(settings, ref=offer.ref, token=offer.token, queue=queue, **options)
