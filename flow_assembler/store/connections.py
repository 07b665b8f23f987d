"""Runs operations against Redis, blocking or async, over a bounded pool of sockets."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic

from flow_assembler.model.errors import RedisUnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store import pools
from flow_assembler.store.address import Place
from flow_assembler.store.exchange import Exchange, Steps
from flow_assembler.store.operations import Compute, Deadline, Operation, Pause, Request, Send, T
from flow_assembler.store.sharing import LONGEST_WATCH_SECONDS, FairSemaphore, Watchlist, lane_of, lane_sizes
from flow_assembler.store.sockets import AsyncSocket, Socket

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.4


class Connection:
    """Safe to share between threads, and across a fork."""

    def __init__(self, settings: Settings, *, patience: float | None = None) -> None:
        """`patience` is for how many seconds a request is tried again, if not for the setting's."""
        self.settings, self._patience = settings, patience
        self._pools = {os.getpid(): _Pool(settings)}

    def run(self, operation: Operation[T], *, patience: float | None = None) -> T:
        return self._own_pool().run(operation, patience or self._patience)

    @property
    def place(self) -> Place | None:
        """The host and port that the last answer came from."""
        return self._own_pool().place

    def close(self) -> None:
        self._own_pool().close()

    def _own_pool(self) -> "_Pool":
        """A fork inherits sockets that are not its own, and places that are held by threads which it lacks."""
        pid = os.getpid()
        return self._pools.get(pid) or self._pools.setdefault(pid, _Pool(self.settings))


class _Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._source, self._exchange = settings, pools.make_pool(settings), Exchange(settings)
        self._lanes = {lane: FairSemaphore(size) for lane, size in lane_sizes(settings).items()}
        self._watchlist = Watchlist(settings)
        self._idle: list[Socket] = []
        self._closings = 0
        self.place: Place | None = None

    def run(self, operation: Operation[T], patience: float | None) -> T:
        driver = _Driver(operation, self._settings, patience)
        while request := driver.next_request():
            try:
                match request:
                    case Send():
                        driver.reply = self._send(request)
                    case Pause():
                        time.sleep(request.seconds)
                    case Compute():
                        driver.reply = request.function()
            except Exception as error:
                driver.error = error
        return driver.result

    def close(self) -> None:
        """A socket that is in use is closed when its call has ended."""
        self._closings += 1
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        for sentinel in pools.sentinels_of(self._source):
            sentinel.connection_pool.disconnect()

    def _send(self, request: Send) -> list[Any]:
        lane, queued_at = lane_of(request), time.monotonic()
        if not self._lanes[lane].acquire(blocking=lane != "waiters"):
            return self._watch(request)
        try:
            return self._on_a_socket(request, queued_at)
        finally:
            self._lanes[lane].release()

    def _on_a_socket(self, request: Send, queued_at: float) -> list[Any]:
        closings = self._closings
        try:
            socket = self._idle.pop()
        except IndexError:
            socket = Socket(self._source.make_connection())
        try:
            return _to_the_end(self._exchange.run(socket, request, queued_at))
        finally:
            self.place = socket.place
            if socket.heard_at is None or closings != self._closings:
                socket.close()
            self._idle.append(socket)

    def _watch(self, request: Send) -> list[None]:
        """Stands in for a BLMOVE. To its caller it looks like one that timed out."""
        found = threading.Event()
        with self._watchlist.watching(request.commands[0][1], found.set, self._start):
            found.wait(request.until.within(LONGEST_WATCH_SECONDS))
        return [None]

    def _start(self, operation: Operation[None]) -> None:
        threading.Thread(target=self.run, args=[operation, None], name="flow-assembler-waiters", daemon=True).start()


class AsyncConnection:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._exchange = settings, Exchange(settings)
        self._source = pools.make_pool(settings, pools.ASYNC)
        self._lanes = {lane: asyncio.Semaphore(size) for lane, size in lane_sizes(settings).items()}
        self._watchlist = Watchlist(settings)
        self._poll: asyncio.Task[None] | None = None
        self._idle: list[AsyncSocket] = []
        self._closings = 0

    async def run(self, operation: Operation[T]) -> T:
        driver = _Driver(operation, self.settings)
        while request := driver.next_request():
            try:
                match request:
                    case Send():
                        driver.reply = await self._send(request)
                    case Pause():
                        await asyncio.sleep(request.seconds)
                    case Compute():
                        driver.reply = await asyncio.to_thread(request.function)
            except Exception as error:
                driver.error = error
        return driver.result

    async def close(self) -> None:
        self._closings += 1
        if self._poll and self._watchlist.is_empty:
            self._poll.cancel()
            await asyncio.wait([self._poll])
        while self._idle:
            await self._idle.pop().close()
        for sentinel in pools.sentinels_of(self._source):
            await sentinel.connection_pool.disconnect()

    async def _send(self, request: Send) -> list[Any]:
        lane, queued_at = lane_of(request), time.monotonic()
        if lane == "waiters" and self._lanes[lane].locked():
            return await self._watch(request)
        async with self._lanes[lane]:
            closings = self._closings
            socket = self._idle.pop() if self._idle else AsyncSocket(self._source.make_connection())
            try:
                return await _awaited_to_the_end(self._exchange.run(socket, request, queued_at))
            finally:
                if socket.heard_at is None or closings != self._closings:
                    await socket.close()
                self._idle.append(socket)

    async def _watch(self, request: Send) -> list[None]:
        found = asyncio.Event()
        with self._watchlist.watching(request.commands[0][1], found.set, self._start), suppress(TimeoutError):
            async with asyncio.timeout(request.until.within(LONGEST_WATCH_SECONDS)):
                await found.wait()
        return [None]

    def _start(self, operation: Operation[None]) -> None:
        self._poll = asyncio.create_task(self.run(operation))
        self._poll.add_done_callback(lambda _: operation.close())


class _Driver(Generic[T]):
    """Steps through an operation. The connection sets `reply` or `error` for each request that it is given."""

    result: T

    def __init__(self, operation: Operation[T], settings: Settings, patience: float | None = None) -> None:
        self.reply: Any = None
        self.error: Exception | None = None
        self._requests = self._drive(operation)
        self._patience = settings.redis_timeout_seconds if patience is None else patience

    def next_request(self) -> Request | None:
        return next(self._requests, None)

    def _drive(self, operation: Operation[T]) -> Iterator[Request]:
        while True:
            try:
                request = operation.throw(self.error) if self.error else operation.send(self.reply)
            except StopIteration as stop:
                self.result = stop.value
                return
            yield from self._until_answered(request)

    def _until_answered(self, request: Request) -> Iterator[Request]:
        """The loop that tries again. redis-py's own counts tries, where callers are promised seconds."""
        deadline, pause = Deadline(self._patience), _FIRST_PAUSE_SECONDS
        while True:
            self.reply = self.error = None
            yield request
            if not (isinstance(request, Send) and isinstance(self.error, RedisUnavailableError)):
                return
            if deadline.has_passed and request.until.has_passed:
                return
            yield Pause(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _to_the_end(steps: Steps[T]) -> T:
    result = None
    try:
        while True:
            result = steps.send(result)
    except StopIteration as stop:
        value: T = stop.value
        return value


async def _awaited_to_the_end(steps: Steps[T]) -> T:
    try:
        step = next(steps)
        while True:
            try:
                result = await step
            except Exception as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as stop:
        value: T = stop.value
        return value
