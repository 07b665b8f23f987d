"""The parts of a large flow, as its job offers them to idle slots and as those reply. offers.lua says how."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

import orjson
import zstandard

from flow_assembler.model.base import Model, to_json
from flow_assembler.model.construction import Construction
from flow_assembler.model.graph import Graph
from flow_assembler.settings import Settings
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


class Part(Model):
    number: int
    graph: Graph


# A part's constructions in its vertices' order, by the part's number. None says that a constructor was at fault.
Replies = dict[int, list[Construction] | None]


def count_slots(settings: Settings, environment: str) -> Operation[int]:
    """Those of the live workers that hear this environment's invitations."""
    beats = yield from ask(("HVALS", workers_key(settings.prefix)))
    workers = (orjson.loads(beat)["worker"] for beat in beats)
    return sum(
        each["concurrency"] for each in workers if each["environment"] == environment and "large" in each["queues"]
    )


def open_offer(settings: Settings, offer: Offer, parts: Sequence[Graph], invitations: int) -> Operation[None]:
    key, packer = TenantKeys(settings.prefix, offer.tenant).parts(offer.token), zstandard.ZstdCompressor(1)
    packed = [packer.compress(to_json({"number": number, "graph": part})) for number, part in enumerate(parts)]
    # The parts stay out of the script, since Lua would copy them. So a full Redis refuses them, too.
    store: list[Command] = [("DEL", key), ("RPUSH", key, *packed), ("EXPIRE", key, _UNOPENED_SECONDS)]
    yield from send(("MULTI",), *store, _call(_OFFER, settings, offer, step="open", invitations=invitations), ("EXEC",))


def take_front(settings: Settings, offer: Offer) -> Operation[tuple[bool, Replies]]:
    """Whether no helper had taken the job's next part, and the replies that have come."""
    was_there, replies = yield from ask(_call(_OFFER, settings, offer, step="take"))
    return bool(was_there), _parse(replies)


def await_reply(settings: Settings, offer: Offer, seconds: float) -> Operation[Replies]:
    popped = yield from ask(("BLPOP", TenantKeys(settings.prefix, offer.tenant).replies(offer.token), seconds))
    return _parse(popped[1:] if popped else [])


def close_offer(settings: Settings, offer: Offer, invitations: int) -> Operation[None]:
    yield from ask(_call(_OFFER, settings, offer, step="close", invitations=invitations))


def reply(number: int, constructions: Iterable[Construction] | None) -> bytes:
    """Vertices with one source mostly have one construction, so each is written, and later read, once."""
    if constructions is None:
        return to_json([number, None, None])
    distinct: dict[bytes, int] = {}
    positions = [distinct.setdefault(each.to_json(), len(distinct)) for each in constructions]
    return to_json([number, list(map(orjson.Fragment, distinct)), positions])


def take_back(
    settings: Settings, offer: Offer, invitation: int, yields_to: Collection[str], done: bytes | None = None
) -> Operation[Part | None]:
    """A helper's next part, in exchange for its reply to the last. After a reply, none if a job waits for the slot."""
    values = [done] if done else []
    packed = yield from ask(_call(_HELP, settings, offer, *values, number=invitation, yields_to=list(yields_to)))
    return Part.from_json(zstandard.decompress(packed)) if packed else None


def standing(
    settings: Settings, offer: Offer, yields_to: Collection[str]
) -> Operation[Literal["closed", "needed", "free"]]:
    """Whether the offer has ended, or else whether a job waits in one of these queues."""
    answer: Literal["closed", "needed", "free"] = (
        yield from ask(_call(_HELP, settings, offer, only_ask=True, yields_to=list(yields_to)))
    ).decode()
    return answer


def _call(script: Script, settings: Settings, offer: Offer, *values: bytes, **options: object) -> Command:
    queue = invitations_key(settings.prefix, offer.environment)
    return script(settings, *values, ref=offer.ref, token=offer.token, queue=queue, **options)


def _parse(replies: Iterable[bytes]) -> Replies:
    parsed: Replies = {}
    for number, distinct, positions in map(orjson.loads, replies):
        constructions = [Construction.model_validate(each) for each in distinct or ()]
        parsed[number] = distinct and [constructions[position] for position in positions]
    return parsed
