"""Reads the result streams, through a consumer group or without one."""

import logging
import os
import socket
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import uuid4

from flow_assembler.model.errors import ArgumentError, RedisUnavailableError
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store.events import abridging, dead_letters
from flow_assembler.store.keys import STREAMS, Stream, checked, job_ref, stream_key
from flow_assembler.store.redis.operations import Command, Deadline, Operation, RefusedCommandError, ask, pairs, send
from flow_assembler.store.redis.scripts import Script

logger = logging.getLogger(__name__)

_ACKNOWLEDGE, _EXTEND, _TAKE_OVER, _TEND = map(Script, ("acknowledge", "extend", "take_over", "tend_groups"))
_TAKEOVER_INTERVAL_SECONDS = 1
# Redis's error codes for a group, or a stream, that is no longer there.
_GROUP_IS_GONE = ("NOGROUP", "UNBLOCKED")


class Message(NamedTuple):
    key: str
    id: str
    event: Event | None  # None if something else wrote it.
    only_for: str | None = None  # The one group for which it is replayed.


class Subscription:
    """One consumer of a group. It takes one message of each stream at a time, so a slow consumer holds nothing back."""

    def __init__(
        self, settings: Settings, group: str, consumer: str | None, streams: Collection[Stream], claim_after: float
    ) -> None:
        if not streams or not set(streams) <= set(STREAMS):
            raise ArgumentError(f"`streams` must be a list of {' or '.join(STREAMS)}.")
        if not (isinstance(claim_after, int | float) and 0 <= claim_after < 1e9):
            raise ArgumentError("`claim_after` must be a number of seconds.")
        self._settings, self._claim_after = settings, claim_after
        self._group = checked(group, "group")
        own_name = f"{socket.gethostname()}-{os.getpid()}-{uuid4().hex[:6]}"
        self._consumer = own_name if consumer is None else checked(consumer, "consumer")
        self._keys = [stream_key(settings.prefix, stream) for stream in dict.fromkeys(streams)]
        self._unfinished = dict.fromkeys(self._keys, "0-0")  # Where a consumer of this name left off.
        self._overdue: dict[str, str] = {}  # How far the search for others' events has come on each stream.
        self._next_takeover = Deadline(0)
        self._waiting: list[Message] = []
        self._has_group = False

    def receive(self, timeout: float | None) -> Operation[tuple[Event, Message] | None]:
        """The next event, or none once the timeout has passed."""
        deadline = Deadline(timeout)
        while True:
            try:
                message = yield from self._read(deadline)
            except RefusedCommandError as error:
                if error.reply_code not in _GROUP_IS_GONE:
                    raise
                self._has_group = False
                continue
            if message and message.event and message.only_for in (None, self._group):
                return (yield from abridging.complete(self._settings, message.event)), message
            if message:
                yield from self.acknowledge(message)
            elif deadline.has_passed:
                return None

    def acknowledge(self, message: Message) -> Operation[None]:
        """Outlasts a restart of Redis, since giving up would mean handling the event again."""
        event = message.event
        ref = job_ref(event.tenant, event.job_id) if event else None
        command = _ACKNOWLEDGE(self._settings, stream=_name(message.key), group=self._group, id=message.id, ref=ref)
        yield from ask(command, until=Deadline(self._claim_after))

    def extend(self, message: Message, until: Deadline | None = None) -> Operation[bool]:
        """Whether this consumer still holds the message, which is then safe for `claim_after` seconds more."""
        where = {"stream": _name(message.key), "group": self._group, "consumer": self._consumer, "id": message.id}
        return bool((yield from ask(_EXTEND(self._settings, **where), until=until or Deadline(0))))

    def _read(self, deadline: Deadline) -> Operation[Message | None]:
        while self._waiting:
            # It has waited for as long as the one before it was handled, so it may be another's by now.
            if (yield from self.extend(waited := self._waiting.pop(), deadline)):
                return waited
        if not self._has_group:
            yield from self._create_group(deadline)
        if own := (yield from self._take_over(self._unfinished, None, deadline)):
            return own
        if self._next_takeover.has_passed:
            self._overdue = self._overdue or dict.fromkeys(self._keys, "0-0")
            if overdue := (yield from self._take_over(self._overdue, _milliseconds(self._claim_after), deadline)):
                return overdue
            self._next_takeover = Deadline(_TAKEOVER_INTERVAL_SECONDS)
        seconds = deadline.within(min(_TAKEOVER_INTERVAL_SECONDS, self._settings.redis_timeout_seconds / 2))
        read: Command = ("XREADGROUP", "GROUP", self._group, self._consumer, "COUNT", 1)
        new = _from(dict.fromkeys(self._keys, ">"))
        reply = yield from ask((*read, "BLOCK", _milliseconds(seconds), *new), until=deadline, instead=(*read, *new))
        messages = _messages(reply)
        self._waiting = messages[1:]
        return next(iter(messages), None)

    def _create_group(self, deadline: Deadline) -> Operation[None]:
        for key in self._keys:
            try:
                yield from ask(("XGROUP", "CREATE", key, self._group, "0", "MKSTREAM"), until=deadline)
            except RefusedCommandError as error:
                if error.reply_code != "BUSYGROUP":
                    raise
            # Redis 7.0 would not count a consumer before its first event.
            yield from ask(("XGROUP", "CREATECONSUMER", key, self._group, self._consumer), until=deadline)
        self._has_group = True

    def _take_over(self, cursors: dict[str, str], idle_ms: int | None, deadline: Deadline) -> Operation[Message | None]:
        """The next pending message that has been idle so long, or with None, that is this consumer's own.

        One at a time, since each counts as a delivery. A stream leaves `cursors` when it has no more.
        """
        who = {"group": self._group, "consumer": self._consumer}
        while cursors:
            key, after = next(iter(cursors.items()))
            command = _TAKE_OVER(self._settings, stream=_name(key), after=after, idle_ms=idle_ms, **who)
            if not (reply := (yield from ask(command, until=deadline))):
                del cursors[key]
                continue
            cursors[key] = reply[0].decode()
            match reply[1:]:
                case [b"claimed", [entry]]:
                    return _message(key, cursors[key], entry[1])
                case [b"dead", bytes(ref)]:
                    dead_letters.log(self._group, ref)
        return None


class Tail:
    """Watches both streams with no group, so it holds nothing back and takes nothing from a scheduler."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._positions = {stream_key(settings.prefix, stream): "0" for stream in STREAMS}

    def recent(self, count: int) -> Operation[list[Event]]:
        """The last events, oldest first. `following` goes on from here."""
        replies = yield from send(*(("XREVRANGE", key, "+", "-", "COUNT", max(count, 1)) for key in self._positions))
        events = self._advance(list(zip(map(str.encode, self._positions), replies, strict=True)))
        return (yield from self._completed(events[-count:] if count else []))

    def following(self) -> Operation[list[Event]]:
        block = _milliseconds(self._settings.redis_timeout_seconds / 2)
        with suppress(RedisUnavailableError):
            command = ("XREAD", "COUNT", 500, "BLOCK", block, *_from(self._positions))
            return (yield from self._completed(self._advance((yield from ask(command)))))
        return []

    def _completed(self, events: list[Event]) -> Operation[list[Event]]:
        for at, event in enumerate(events):
            events[at] = yield from abridging.complete(self._settings, event)
        return events

    def _advance(self, reply: Any) -> list[Event]:
        messages = sorted(_messages(reply), key=lambda message: [int(part) for part in message.id.split("-")])
        self._positions |= {message.key: message.id for message in messages}
        return [message.event for message in messages if message.event and not message.only_for]


def tend_groups(settings: Settings) -> Operation[list[tuple[str, str]]]:
    """Returns the stream and name of each idle group that was dropped."""
    dropped = yield from ask(_TEND(settings, group_idle_seconds=settings.group_idle_seconds))
    return [(stream.decode(), group.decode(errors="replace")) for stream, group in dropped]


def _name(key: str) -> str:
    return key.rpartition(":")[2]


def _from(positions: dict[str, str]) -> Command:
    return ("STREAMS", *positions, *positions.values())


def _messages(reply: Any) -> list[Message]:
    return [_message(key.decode(), at.decode(), fields) for key, messages in reply or () for at, fields in messages]


def _message(key: str, message_id: str, fields: list[bytes] | None) -> Message:
    try:
        named = pairs(fields or [])
        return Message(key, message_id, Event.from_json(named["event"]), named.get("group", b"").decode() or None)
    except (KeyError, ValueError):
        logger.warning("Skipped message %s of %s, which is no event.", message_id, key, extra={"action": "skip_entry"})
        return Message(key, message_id, None)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
