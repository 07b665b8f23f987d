"""Runs operations against Redis, blocking or async, and turns redis-py's exceptions into ours."""

import asyncio
import ssl
import time
from collections.abc import Iterator
from typing import Any, Generic

import redis
import redis.asyncio
import redis.asyncio.connection
import redis.asyncio.retry
from redis import exceptions

from flow_assembler.model.errors import RedisFullError, RedisRefusedError, RedisUnavailableError
from flow_assembler.settings import Settings, env_name
from flow_assembler.store import address, scripts
from flow_assembler.store.operations import Compute, Deadline, Operation, Pause, RefusedCommandError, Request, Send, T

_RETRY_PAUSE_SECONDS = 0.1
_PASSING = ("READONLY", "MASTERDOWN", "BUSY")  # A failover, or a script that takes long.


class Connection:
    """Safe to share between threads, and across a fork."""

    def __init__(self, settings: Settings, *, patience: float | None = None) -> None:
        """`patience` is for how many seconds a request is tried again, if not for the setting's."""
        self.settings, self._patience = settings, patience
        self._redis = _client(redis, address.connection_options(settings))

    def run(self, operation: Operation[T], *, patience: float | None = None) -> T:
        driver = _Driver(operation, self.settings, patience or self._patience)
        while request := driver.next_request():
            try:
                match request:
                    case Send():
                        driver.reply = _pipeline(self._redis, request)
                    case Pause():
                        time.sleep(request.seconds)
                    case Compute():
                        driver.reply = request.function()
            except Exception as error:
                driver.error = error
        return driver.result

    def close(self) -> None:
        self._redis.connection_pool.disconnect()


class AsyncConnection:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        options = address.connection_options(settings, redis.asyncio.connection.parse_url, redis.asyncio.retry.Retry)
        self._redis = _client(redis.asyncio, options)

    async def run(self, operation: Operation[T]) -> T:
        driver = _Driver(operation, self.settings)
        while request := driver.next_request():
            try:
                match request:
                    case Send():
                        driver.reply = await _pipeline(self._redis, request)
                    case Pause():
                        await asyncio.sleep(request.seconds)
                    case Compute():
                        driver.reply = await asyncio.to_thread(request.function)
            except Exception as error:
                driver.error = error
        return driver.result

    async def close(self) -> None:
        await self._redis.connection_pool.disconnect()


class _Driver(Generic[T]):
    """Steps through an operation. The connection sets `reply` or `error` for each request that it is given."""

    result: T

    def __init__(self, operation: Operation[T], settings: Settings, patience: float | None = None) -> None:
        self.reply: Any = None
        self.error: Exception | None = None
        self._requests = self._drive(operation)
        self._settings = settings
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
        """The one loop that tries again. redis-py's own counts tries, where callers are promised seconds."""
        deadline = Deadline(self._patience)
        while True:
            self.reply = self.error = None
            yield request
            if not isinstance(request, Send):
                return
            error = self.error or _first_error(request, self.reply)
            if isinstance(error, exceptions.NoScriptError):
                request = Send(tuple(map(scripts.with_text, request.commands)), request.until)
                continue
            self.error = _translate(error, self._settings)
            if not isinstance(self.error, RedisUnavailableError) or (deadline.has_passed and request.until.has_passed):
                return
            yield Pause(_RETRY_PAUSE_SECONDS)


def _client(library: Any, options: dict[str, Any]) -> Any:
    pool = library.ConnectionPool(**options)
    try:  # redis-py would find an unknown option in the URL only when it first connects.
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, ValueError, exceptions.RedisError):
        raise address.invalid_url() from None
    client = library.Redis(connection_pool=pool)
    client.response_callbacks.clear()  # Operations read replies as Redis gives them.
    return client


def _pipeline(client: Any, request: Send) -> Any:
    # An error that redis-py raises from a pipeline or a transaction quotes the command, and so a flow's secrets.
    pipeline = client.pipeline(transaction=False)
    for command in request.commands:
        pipeline.execute_command(*command)
    return pipeline.execute(raise_on_error=False)


def _first_error(request: Send, replies: list[Any]) -> Exception | None:
    inner = replies[-1] if request.commands[-1] == ("EXEC",) and isinstance(replies[-1], list) else []
    return next((reply for reply in (*replies, *inner) if isinstance(reply, Exception)), None)


def _translate(error: Exception | None, settings: Settings) -> Exception | None:
    if not isinstance(error, exceptions.RedisError | OSError):
        return error
    redis_at, said = f"Redis at {address.describe(settings)}", str(error).rstrip(".")
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return RedisRefusedError(f"{redis_at} refused the user or password. Check {env_name('redis_url')}.")
    if isinstance(error, exceptions.OutOfMemoryError):
        return RedisFullError(f"{redis_at} is out of memory. Raise `maxmemory`, or let the workers catch up.")
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return RedisRefusedError(f"{redis_at} has a certificate that is not trusted. Add `?ssl_ca_certs=` to the URL.")
    if "near '#'" in said:  # Redis 6 stumbles over our scripts' first line, and has no error code for that.
        return RedisRefusedError(f"{redis_at} is too old: version 7.0 or later is needed.")
    # A reply's first word is its error code. redis-py moves those that it knows to `status_code`.
    reply_code = getattr(error, "status_code", None) or said.partition(" ")[0]
    if isinstance(error, exceptions.ResponseError) and reply_code not in _PASSING:
        return RefusedCommandError(f"{redis_at} refused a command: {said}.", reply_code)
    hint = "" if settings.redis_url else f" Start `flow-assembler worker`, or set {env_name('redis_url')}."
    return RedisUnavailableError(f"{redis_at} does not answer: {said}.{hint}")
