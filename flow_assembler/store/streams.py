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
from flow_assembler.store import scripts
from flow_assembler.store.keys import STREAMS, Stream, checked, stream_key
from flow_assembler.store.operations import Command, Deadline, Operation, RefusedCommandError, ask, pairs, send

logger = logging.getLogger(__name__)

_TAKEOVER_INTERVAL_SECONDS = 1
# Redis's error codes for a group, or a stream, that is no longer there.
_GROUP_IS_GONE = ("NOGROUP", "UNBLOCKED")


class Message(NamedTuple):
    key: str
    id: str
    event: Event | None  # None if something else wrote it.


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
        self._unfinished = dict.fromkeys(self._keys, "0")  # Where a consumer of this name left off.
        self._takeover_cursors = dict.fromkeys(self._keys, "0-0")
        self._next_takeover = Deadline(0)
        self._has_group = False

    def receive(self, timeout: float | None) -> Operation[list[tuple[Event, Message]]]:
        """The next events, or none once the timeout has passed."""
        deadline = Deadline(timeout)
        while True:
            try:
                messages = yield from self._read(deadline)
                for message in messages:
                    if message.event is None:
                        yield from self.acknowledge(message)
            except RefusedCommandError as error:
                if error.reply_code not in _GROUP_IS_GONE:
                    raise
                self._has_group = False
                continue
            events = [(message.event, message) for message in messages if message.event]
            if events or (deadline.has_passed and not messages):
                return events

    def acknowledge(self, message: Message) -> Operation[None]:
        """Outlasts a restart of Redis, since giving up would mean handling the event again."""
        yield from ask(("XACK", message.key, self._group, message.id), until=Deadline(self._claim_after))

    def _read(self, deadline: Deadline) -> Operation[list[Message]]:
        if not self._has_group:
            yield from self._create_group(deadline)
        read: Command = ("XREADGROUP", "GROUP", self._group, self._consumer, "COUNT", 1)
        messages: list[Message] = []
        if self._unfinished:
            messages = _messages((yield from ask((*read, *_from(self._unfinished)), until=deadline)))
            self._unfinished = {message.key: message.id for message in messages}
        if messages := messages or (yield from self._take_over(deadline)):
            return messages
        seconds = deadline.within(min(_TAKEOVER_INTERVAL_SECONDS, self._settings.redis_timeout_seconds / 2))
        new = dict.fromkeys(self._keys, ">")
        return _messages((yield from ask((*read, "BLOCK", _milliseconds(seconds), *_from(new)), until=deadline)))

    def _create_group(self, deadline: Deadline) -> Operation[None]:
        for key in self._keys:
            try:
                yield from ask(("XGROUP", "CREATE", key, self._group, "0", "MKSTREAM"), until=deadline)
            except RefusedCommandError as error:
                if error.reply_code != "BUSYGROUP":
                    raise
        self._has_group = True

    def _take_over(self, deadline: Deadline) -> Operation[list[Message]]:
        """Messages that a consumer has held too long without acknowledging them."""
        messages: list[Message] = []
        while self._next_takeover.has_passed and not messages:
            for key, cursor in self._takeover_cursors.items():
                idle = _milliseconds(self._claim_after)
                claim = ("XAUTOCLAIM", key, self._group, self._consumer, idle, cursor, "COUNT", 1)
                reply = yield from ask(claim, until=deadline)
                self._takeover_cursors[key] = reply[0].decode()
                messages += _messages([(key.encode(), reply[1])])
            # Redis answers 0-0 when a scan has reached its end.
            self._takeover_cursors = {key: at for key, at in self._takeover_cursors.items() if at != "0-0"}
            if not self._takeover_cursors:
                self._takeover_cursors = dict.fromkeys(self._keys, "0-0")
                self._next_takeover = Deadline(_TAKEOVER_INTERVAL_SECONDS)
        return messages


class Tail:
    """Watches both streams with no group, so it holds nothing back and takes nothing from a scheduler."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._positions = {stream_key(settings.prefix, stream): "0" for stream in STREAMS}

    def recent(self, count: int) -> Operation[list[Event]]:
        """The last events, oldest first. `following` goes on from here."""
        replies = yield from send(*(("XREVRANGE", key, "+", "-", "COUNT", max(count, 1)) for key in self._positions))
        events = self._advance(list(zip(map(str.encode, self._positions), replies, strict=True)))
        return events[-count:] if count else []

    def following(self) -> Operation[list[Event]]:
        block = _milliseconds(self._settings.redis_timeout_seconds / 2)
        with suppress(RedisUnavailableError):
            command = ("XREAD", "COUNT", 500, "BLOCK", block, *_from(self._positions))
            return self._advance((yield from ask(command)))
        return []

    def _advance(self, reply: Any) -> list[Event]:
        messages = sorted(_messages(reply), key=lambda message: [int(part) for part in message.id.split("-")])
        self._positions |= {message.key: message.id for message in messages}
        return [message.event for message in messages if message.event]


def trim(settings: Settings) -> Operation[list[tuple[str, str]]]:
    """Trims the streams. Returns the stream and name of each idle group that was dropped."""
    limits = {"stream_length": settings.stream_length, "group_idle_seconds": settings.group_idle_seconds}
    dropped = yield from ask(scripts.TRIM_STREAMS(settings, **limits))
    return [(stream.decode(), group.decode(errors="replace")) for stream, group in dropped]


def _from(positions: dict[str, str]) -> Command:
    return ("STREAMS", *positions, *positions.values())


def _messages(reply: Any) -> list[Message]:
    return [_message(key.decode(), at.decode(), fields) for key, messages in reply or () for at, fields in messages]


def _message(key: str, message_id: str, fields: list[bytes] | None) -> Message:
    try:
        return Message(key, message_id, Event.from_json(pairs(fields or [])["event"]))
    except (KeyError, ValueError):
        logger.warning("Skipped message %s of %s, which is no event.", message_id, key, extra={"action": "skip_entry"})
        return Message(key, message_id, None)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
