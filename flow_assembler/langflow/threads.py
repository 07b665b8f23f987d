"""The threads in which our routes block. Langflow runs its components in the event loop's own pool."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from flow_assembler.model.errors import RedisUnavailableError, UnavailableError

T = TypeVar("T")

_THREADS = 4
_PROBE_WAIT_SECONDS = 0.25


class RouteThreads:
    def __init__(self, probe: Callable[[], object]) -> None:
        """`probe` asks Redis for something small."""
        self._probe = probe
        self._pool = ThreadPoolExecutor(_THREADS, "flow-assembler-routes")
        self._probing: asyncio.Future[None] | None = None
        self._is_silent = False

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    async def ask_redis(self, work: Callable[[], T]) -> T:
        """Once Redis has been silent, only one probe at a time waits for it, and the requests fail fast."""
        if self._is_silent:
            if not self._probing or self._probing.done():
                self._probing = asyncio.ensure_future(self.run(self._listen))
            await asyncio.wait([self._probing], timeout=_PROBE_WAIT_SECONDS)
            self._refuse_if_silent()
        return await self.run(partial(self._unless_silent, work))

    def _unless_silent(self, work: Callable[[], T]) -> T:
        self._refuse_if_silent()  # It may have queued behind those that found out.
        try:
            return work()
        except RedisUnavailableError:
            self._is_silent = True
            raise

    def _refuse_if_silent(self) -> None:
        if self._is_silent:
            raise RedisUnavailableError("Redis does not answer.")

    def _listen(self) -> None:
        with suppress(UnavailableError):
            self._probe()
            self._is_silent = False
