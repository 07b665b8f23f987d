"""What the plugin has submitted for one Langflow's flows, and which of its processes reconciles them.

Only flows that are recorded here are ever dropped, so those of other producers and other Langflows are safe.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from flow_assembler.model.base import Model
from flow_assembler.settings import Settings
from flow_assembler.store.keys import flow_ref, langflow_key
from flow_assembler.store.redis.operations import Command, Operation, ask, pairs, send
from flow_assembler.store.redis.scripts import Script

_STANDINGS, _TURN = Script("read_standings"), Script("reconcile_turn")
_MOST_NOTICES = 10_000


class Record(Model):
    tenant: str
    revision: int  # The row's.
    rules: str = ""  # Names the policy that Langflow then had for the owner.
    job_id: str = ""
    job_revision: int = 0
    submitted_at: float = 0
    retries: int = 0  # Submissions since, because the verdict may pass.
    is_blank: bool = False  # The flow has no canvas, so there is no job.


class Standing(Model):
    revision: int | None = None  # None if the flow has no pointer.
    environment: str | None = None
    lacks_entry: bool = False  # And Redis has room for it.
    was_read: bool = False  # The pointer has a flow hash, so it is no refusal.
    may_pass: bool = False
    has_open_job: bool = False
    failed_in: str | None = None  # The environment in which the last job ended with no verdict.


class Told(Model):
    """What people have last been told of a flow that has worked."""

    is_broken: bool = False
    differs_since: float | None = None


class Identity(NamedTuple):
    """Tells one Langflow from others on the same Redis. A copy has another database, and a namesake other users."""

    database: str  # A digest of its address.
    users: Sequence[str]  # The ids of the oldest.
    first_name: str  # For an install that Redis does not know yet.


def install_of(settings: Settings, identity: Identity) -> Operation[str]:
    """An install keeps its name for as long as one of its oldest users is left."""
    key = langflow_key(settings.prefix, identity.database, "users")
    names = (yield from ask(("HMGET", key, *identity.users))) if identity.users else []
    return next((name.decode() for name in names if name), identity.first_name)


class Submissions:
    def __init__(self, settings: Settings, install: str) -> None:
        self._settings, self.install = settings, install
        self._flows, self._checked, self._leader, self._judge, self._notices = (
            langflow_key(settings.prefix, install, name) for name in ("flows", "checked", "leader", "judge", "notices")
        )
        self._alerts = langflow_key(settings.prefix, install, "alerts")

    def read(self, flow_ids: Sequence[str]) -> Operation[dict[str, Record]]:
        stored = (yield from ask(("HMGET", self._flows, *flow_ids))) if flow_ids else []
        return _records(dict(zip(flow_ids, stored, strict=True)))

    def read_all(self) -> Operation[dict[str, Record]]:
        cursor, records = b"0", dict[str, Record]()
        while True:
            cursor, found = yield from ask(("HSCAN", self._flows, cursor, "COUNT", 1000))
            records |= _records(pairs(found))
            if cursor == b"0":
                return records

    def write(self, records: Mapping[str, Record]) -> Operation[None]:
        fields = (part for flow_id, record in records.items() for part in (flow_id, record.to_json()))
        yield from send(("MULTI",), ("HSET", self._flows, *fields), *self._keeping(self._flows), ("EXEC",))

    def renew(self, identity: Identity) -> Operation[None]:
        """Keeps the records, and the way to them from today's oldest users."""
        if identity.users:
            users = langflow_key(self._settings.prefix, identity.database, "users")
            fields = (part for user in identity.users for part in (user, self.install))
            yield from send(
                ("MULTI",), ("HSET", users, *fields), *self._keeping(users, self._flows, self._alerts), ("EXEC",)
            )

    def remove(self, flow_id: str) -> Operation[None]:
        yield from ask(("HDEL", self._flows, flow_id))

    def read_told(self, flow_ids: Sequence[str]) -> Operation[dict[str, Told]]:
        stored = (yield from ask(("HMGET", self._alerts, *flow_ids))) if flow_ids else []
        return {flow_id: Told.from_json(data) for flow_id, data in zip(flow_ids, stored, strict=True) if data}

    def write_told(self, told: Mapping[str, Told], gone: Sequence[str]) -> Operation[None]:
        commands: list[Command] = [("HSET", self._alerts, flow_id, each.to_json()) for flow_id, each in told.items()]
        commands += [("HDEL", self._alerts, flow_id) for flow_id in gone]
        if commands:
            yield from send(("MULTI",), *commands, *self._keeping(self._alerts), ("EXEC",))

    def standings(self, records: Mapping[str, Record]) -> Operation[dict[str, Standing]]:
        flows = [[flow_ref(record.tenant, flow_id), record.job_id] for flow_id, record in records.items()]
        replies = yield from ask(_STANDINGS(self._settings, flows=flows))
        return dict(zip(records, map(Standing.from_json, replies), strict=True))

    def request_pass(self) -> Operation[None]:
        yield from ask(("DEL", self._checked))

    def turn(self, step: Literal["begin", "keep", "end"], token: str, seconds: float) -> Operation[bool]:
        keys = {"leader": self._leader, "checked": self._checked}
        return bool((yield from ask(_TURN(self._settings, **keys, token=token, step=step, seconds=seconds))))

    def judging_turn(self, step: Literal["begin", "keep", "end"], token: str, seconds: float) -> Operation[bool]:
        keys = {"leader": self._judge, "checked": f"{self._judge}-pause"}
        return bool((yield from ask(_TURN(self._settings, **keys, token=token, step=step, seconds=seconds))))

    def give_notice(self, *subjects: str) -> Operation[None]:
        """Tells the process that publishes verdicts of flows, by their ids, or of tables."""
        yield from send(("MULTI",), ("SADD", self._notices, *subjects), ("EXPIRE", self._notices, 60), ("EXEC",))

    def take_notices(self) -> Operation[set[str]]:
        return {each.decode(errors="replace") for each in (yield from ask(("SPOP", self._notices, _MOST_NOTICES)))}

    def _keeping(self, *keys: str) -> list[Command]:
        """If Redis evicted a record, its flow's deletion would be missed. So the workers time these keys."""
        due = round(1000 * (time.time() + self._settings.pointer_ttl_seconds))
        timed = ("ZADD", f"{self._settings.prefix}:due:keys", *(part for key in keys for part in (due, key)))
        return [*(("PERSIST", key) for key in keys), timed]


def _records(stored: Mapping[str, bytes | None]) -> dict[str, Record]:
    records = {}
    for flow_id, data in stored.items():
        with suppress(ValueError):
            if data:
                records[flow_id] = Record.from_json(data)
    return records
