"""Fixes that the plugin has asked a worker for. Each is a preview: it may be lost, and is then asked for again."""

from collections.abc import Sequence
from typing import NamedTuple

import zstandard

from flow_assembler.model.base import Model, to_json
from flow_assembler.model.fixes import Fix
from flow_assembler.settings import Settings
from flow_assembler.store.keys import TenantKeys, invitations_key, job_ref, split_ref
from flow_assembler.store.redis.operations import Operation, ask, send
from flow_assembler.store.redis.scripts import Script

TASK_NAME = "flow_assembler.fix"

_ASK, _SETTLE = Script("ask_fix"), Script("settle_fix")
_LIFE_SECONDS = 3600
_PATIENCE_SECONDS = 60


class Wish(Model):
    reviewed: bool
    trusted_only: bool  # Langflow's policy lets the flow's owner run no other code.


class Ticket(NamedTuple):
    tenant: str
    digest: str  # Of all that the fix depends on.

    @property
    def ref(self) -> str:
        return job_ref(*self)

    def key(self, settings: Settings) -> str:
        return TenantKeys(settings.prefix, self.tenant).of("fix", self.digest)


def order(settings: Settings, ticket: Ticket, environment: str, wish: Wish, saved: bytes) -> Operation[None]:
    key = ticket.key(settings)
    fields = ("wish", wish.to_json(), "saved", zstandard.compress(saved))
    yield from send(("MULTI",), ("HSET", key, *fields), ("EXPIRE", key, _LIFE_SECONDS), ("EXEC",))
    yield from call_slots(settings, [ticket], environment)


def call_slots(settings: Settings, tickets: Sequence[Ticket], environment: str) -> Operation[None]:
    options = {"queue": invitations_key(settings.prefix, environment), "patience": _PATIENCE_SECONDS}
    if tickets:
        yield from send(*(_ASK(settings, ref=ticket.ref, **options) for ticket in tickets))


def read(settings: Settings, tickets: Sequence[Ticket]) -> Operation[dict[Ticket, Fix | None]]:
    """Without their flows. None for one that is still to be made. One that nobody has asked for is left out."""
    replies = (yield from send(*(("HMGET", each.key(settings), "fix", "wish") for each in tickets))) if tickets else []
    found = zip(tickets, replies, strict=True)
    return {ticket: Fix.from_json(fix) if fix else None for ticket, (fix, wish) in found if fix or wish}


def read_flow(settings: Settings, ticket: Ticket) -> Operation[bytes | None]:
    packed = yield from ask(("HGET", ticket.key(settings), "fixed"))
    return zstandard.decompress(packed) if packed else None


def take(settings: Settings, ref: str, token: str) -> Operation[tuple[Wish, bytes] | None]:
    if not (yield from hold(settings, ref, token)):
        return None
    wish, saved = yield from ask(("HMGET", Ticket(*split_ref(ref)).key(settings), "wish", "saved"))
    return (Wish.from_json(wish), zstandard.decompress(saved)) if wish else None


def hold(settings: Settings, ref: str, token: str) -> Operation[bool]:
    return bool((yield from ask(_SETTLE(settings, ref=ref, token=token, patience=_PATIENCE_SECONDS))))


def hand_in(settings: Settings, ref: str, fix: Fix) -> Operation[None]:
    verdicts = {name: getattr(fix, name).model_copy(update={"uses": None}) for name in ("before", "after")}
    fields = ("fix", to_json(fix.without_flow() | verdicts), "fixed", zstandard.compress(fix.flow) if fix.flow else b"")
    store = ("HSET", Ticket(*split_ref(ref)).key(settings), *fields)
    yield from send(("MULTI",), store, _SETTLE(settings, ref=ref, is_made=True), ("EXEC",))
