"""Runs operations against Redis, blocking or async, as pipelines on redis-py's pools. `Link` decides what is sent."""

import asyncio
import os
import threading
import time
from typing import Any

import redis
import redis.asyncio

from flow_assembler.settings import Settings
from flow_assembler.store.redis.address import Node
from flow_assembler.store.redis.link import Link
from flow_assembler.store.redis.operations import Compute, Operation, Pause, Request, RoundTrip, Send, T


class Connection:
    """Safe to share between threads, and across a fork."""

    def __init__(self, settings: Settings, *, patience: float | None = None) -> None:
        """`patience` is for how many seconds a request is tried again, if not for the setting's."""
        self.settings, self._patience = settings, patience
        self._links = {os.getpid(): self._new_link()}

    def run(self, operation: Operation[T], *, patience: float | None = None) -> T:
        resume: Any = operation.send
        reply = None
        while True:
            try:
                request = resume(reply)
            except StopIteration as stop:
                result: T = stop.value
                return result
            try:
                resume, reply = operation.send, self._perform(request, patience or self._patience)
            except Exception as error:
                resume, reply = operation.throw, error

    @property
    def primary(self) -> Node | None:
        """Where the last answer came from, if Sentinels or a cluster's replica have named that."""
        return self._link.primary

    def close(self) -> None:
        """A connection that is in use is closed when its call has ended."""
        for pool in self._link.close():
            pool.disconnect(inuse_connections=False)

    @property
    def _link(self) -> Link:
        """A fork inherits semaphores that are held by threads which it lacks."""
        return self._links.get(os.getpid()) or self._links.setdefault(os.getpid(), self._new_link())

    def _new_link(self) -> Link:
        return Link(self.settings, redis, threading.Semaphore)

    def _perform(self, request: Request, patience: float | None) -> Any:
        match request:
            case Send():
                return self.run(self._link.answer(request, patience), patience=patience)
            case RoundTrip():
                return self._round_trip(request, self._link)
            case Pause():
                return time.sleep(request.seconds)
            case Compute():
                return request.function()

    def _round_trip(self, trip: RoundTrip, link: Link) -> Any:
        with link.semaphore_for(trip):
            pool = link.pool_for(trip)
            try:
                return _filled(redis.client.Pipeline, pool, trip).execute(raise_on_error=False)
            except KeyboardInterrupt:  # Behind Sentinels, redis-py would leave the reply for the next call to read.
                link.start_over()
                raise
            finally:
                for unused in link.unused_pools(pool):
                    unused.disconnect(inuse_connections=False)


class AsyncConnection:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._link = settings, Link(settings, redis.asyncio, asyncio.Semaphore)

    async def run(self, operation: Operation[T]) -> T:
        resume: Any = operation.send
        reply = None
        while True:
            try:
                request = resume(reply)
            except StopIteration as stop:
                result: T = stop.value
                return result
            try:
                resume, reply = operation.send, await self._perform(request)
            except (Exception, asyncio.CancelledError) as error:
                resume, reply = operation.throw, error

    async def close(self) -> None:
        for pool in self._link.close():
            await pool.disconnect(inuse_connections=False)

    async def _perform(self, request: Request) -> Any:
        match request:
            case Send():
                return await self.run(self._link.answer(request, None))
            case RoundTrip():
                return await self._round_trip(request, self._link)
            case Pause():
                return await asyncio.sleep(request.seconds)
            case Compute():
                return await asyncio.to_thread(request.function)

    async def _round_trip(self, trip: RoundTrip, link: Link) -> Any:
        task = asyncio.current_task()
        assert task
        async with link.semaphore_for(trip):
            pool, cancellations = link.pool_for(trip), task.cancelling()
            try:
                return await _filled(redis.asyncio.client.Pipeline, pool, trip).execute(raise_on_error=False)
            finally:
                for unused in link.unused_pools(pool):
                    await unused.disconnect(inuse_connections=False)
                # redis-py writes through `asyncio.wait_for`, which on Python 3.11 can swallow a cancellation.
                if task.cancelling() > cancellations:
                    raise asyncio.CancelledError


def _filled(pipeline_class: Any, pool: Any, trip: RoundTrip) -> Any:
    """Its replies are as Redis gives them. An error is to be among them: a raised one would quote a flow's secrets."""
    pipeline = pipeline_class(pool, response_callbacks={}, transaction=False, shard_hint=None)
    for command in trip.commands:
        pipeline.execute_command(*command)
    return pipeline
