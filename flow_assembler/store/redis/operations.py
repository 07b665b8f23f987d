"""A call to Redis is a generator: it yields requests and is sent their replies. So the blocking and the async
client run the same code, each through its own connection. A request that fails raises at its `yield`.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from flow_assembler.model.errors import ArgumentError, RedisRefusedError

T = TypeVar("T")
Command = tuple[str | bytes | int | float, ...]
# If Redis has replicas, a request returns once one has its writes. If none answers, a `needed` one raises.
Replica = Literal["needed", "awaited"] | None


class RefusedCommandError(RedisRefusedError):
    def __init__(self, message: str, reply_code: str = "") -> None:
        super().__init__(message)
        self.reply_code = reply_code


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise ArgumentError("`timeout` must be a number of seconds, or None to wait for ever.")
        self._end = float("inf") if seconds is None else time.monotonic() + seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def within(self, seconds: float) -> float:
        """How long the next blocking read may take. Never 0, which Redis reads as for ever."""
        return round(max(min(seconds, self._end - time.monotonic()), 0.01), 3)


_PASSED = Deadline(0)


@dataclass(slots=True)
class Send:
    """Commands for one round trip. They are sent again after a lost connection, so each must be safe to repeat."""

    commands: tuple[Command, ...]
    until: Deadline  # They are tried until then, if that is later than the connection's own patience.
    replica: Replica = None
    instead: Command | None = None  # For a command that blocks: what to poll with, if too many others block.
    reply_bytes: int = 0  # If the reply is known to be large.


@dataclass(slots=True)
class RoundTrip:
    """One pipeline, sent once. An error that Redis answers is among its replies."""

    commands: list[Command]
    bytes: int = 0
    blocks: bool = False
    made_at: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class Pause:
    seconds: float


@dataclass(slots=True)
class Compute:
    """Work that is too long for an event loop."""

    function: Callable[[], Any]


Request = Send | RoundTrip | Pause | Compute
Operation = Generator[Request, Any, T]


def send(*commands: Command, until: Deadline = _PASSED, replica: Replica = None) -> Operation[list[Any]]:
    replies: list[Any] = yield Send(commands, until, replica)
    return replies


def ask(
    command: Command,
    *,
    until: Deadline = _PASSED,
    replica: Replica = None,
    instead: Command | None = None,
    reply_bytes: int = 0,
) -> Operation[Any]:
    return (yield Send((command,), until, replica, instead, reply_bytes))[0]


def scan(pattern: str) -> Operation[set[str]]:
    cursor, keys = b"0", set()
    while True:
        cursor, found = yield from ask(("SCAN", cursor, "MATCH", pattern, "COUNT", 2000))
        keys |= {key.decode(errors="replace") for key in found}
        if cursor == b"0":
            return keys


def compute(function: Callable[[], T]) -> Operation[T]:
    result: T = yield Compute(function)
    return result


def pairs(reply: list[Any]) -> dict[str, Any]:
    """A reply of names and values in turn."""
    return {name.decode(): value for name, value in zip(reply[::2], reply[1::2], strict=True)}


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))
