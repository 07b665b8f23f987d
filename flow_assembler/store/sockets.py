"""One connection to Redis, blocking or async. Its timeout is for silence, however long a transfer takes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from redis import exceptions

from flow_assembler.store.address import Place
from flow_assembler.store.operations import Command

_PIECE_BYTES = 256 * 1024  # redis-py gives each write the whole timeout.
_A_DAY = 24 * 3600


class BaseSocket:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.heard_at: float | None = None  # When Redis last answered on it. None while it is closed.
        self.place: Place | None = None

    @contextmanager
    def _aimed_at(self, place: Place | None) -> Iterator[None]:
        """`place` holds for this one connect. The next starts from the URL again."""
        connection = self.connection
        if not hasattr(connection, "port"):
            yield
            return
        home = connection.host, connection.port
        connection.host, connection.port = place or home
        try:
            yield
            self.place = connection.host, connection.port
        finally:
            if place:
                connection.host, connection.port = home

    def _pieces(self, commands: Sequence[Command]) -> Iterator[bytes | memoryview]:
        for chunk in self.connection.pack_commands(commands):
            if len(chunk) <= _PIECE_BYTES:
                yield chunk
            else:
                view = memoryview(chunk)
                yield from (view[start : start + _PIECE_BYTES] for start in range(0, len(view), _PIECE_BYTES))


class Socket(BaseSocket):
    def open(self, place: Place | None = None) -> None:
        self.close()
        with self._aimed_at(place):
            self.connection.connect()

    def close(self) -> None:
        self.heard_at = None
        self.connection.disconnect()

    def round_trip(self, commands: Sequence[Command]) -> list[Any]:
        """An error that Redis answers is among the replies. redis-py's pipeline would quote a flow's secrets in it."""
        pieces, started_at = list(self._pieces(commands)), time.monotonic()
        self.connection.send_packed_command(pieces, check_health=False)
        if grace := _grace(pieces, started_at):
            self.connection.can_read(grace)
        replies = []
        for _ in commands:
            try:
                replies.append(self.connection.read_response())
            except exceptions.ResponseError as error:
                replies.append(error)
        return replies

    def ping(self, seconds: float) -> bool:
        self.connection.send_command("PING", check_health=False)
        return bool(self.connection.can_read(seconds) and self.connection.read_response())

    def compute(self, function: Callable[[], Any]) -> Any:
        return function()


class AsyncSocket(BaseSocket):
    _silence: asyncio.Timeout | None = None

    async def open(self, place: Place | None = None) -> None:
        await self.close()
        with self._aimed_at(place):
            await _cancellable(self.connection.connect())
        # redis-py times a whole reply. Only its reader knows that a part of one has come.
        reader = self.connection._reader
        feed = reader.feed_data

        def note_and_feed(data: bytes) -> None:
            if self._silence and not self._silence.expired():
                self._silence.reschedule(asyncio.get_running_loop().time() + self.connection.socket_timeout)
            feed(data)

        reader.feed_data = note_and_feed

    async def close(self) -> None:
        self.heard_at = None
        with suppress(exceptions.TimeoutError):
            await self.connection.disconnect(nowait=True)

    async def round_trip(self, commands: Sequence[Command]) -> list[Any]:
        pieces, started_at = list(self._pieces(commands)), time.monotonic()
        for batch in [pieces] if sum(map(len, pieces)) <= _PIECE_BYTES else ([piece] for piece in pieces):
            await _cancellable(self.connection.send_packed_command(batch, check_health=False))
        replies = []
        try:
            async with asyncio.timeout(self.connection.socket_timeout + _grace(pieces, started_at)) as self._silence:
                for _ in commands:
                    try:
                        replies.append(await self.connection.read_response(timeout=_A_DAY))
                    except exceptions.ResponseError as error:
                        replies.append(error)
        except TimeoutError:
            raise exceptions.TimeoutError("Timeout reading from socket") from None
        finally:
            self._silence = None
        return replies

    async def ping(self, seconds: float) -> bool:
        await _cancellable(self.connection.send_command("PING", check_health=False))
        return bool(await self.connection.read_response(timeout=seconds))

    async def compute(self, function: Callable[[], Any]) -> Any:
        return await asyncio.to_thread(function)


def _grace(pieces: list[bytes | memoryview], started_at: float) -> float:
    """The end of a large request is still on its way, and Redis then has to store it. That may take as long again."""
    return time.monotonic() - started_at if sum(map(len, pieces)) > _PIECE_BYTES else 0


async def _cancellable(call: Awaitable[None]) -> None:
    """redis-py writes through `asyncio.wait_for`, which on Python 3.11 can swallow a cancellation."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        await call
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
