"""Runs operations against Redis, blocking or async, and turns redis-py's exceptions into ours."""

import asyncio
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
from flow_assembler.store import address
from flow_assembler.store.operations import Compute, Deadline, Operation, Pause, Request, Send, T

_RETRY_PAUSE_SECONDS = 0.1


class Connection:
    """Safe to share between threads, and across a fork."""

    def __init__(self, settings: Settings, *, patience: float | None = None) -> None:
        """`patience` is for how many seconds a request is tried again, if not for the setting's."""
        self.settings, self._patience = settings, patience
        self._pool = _checked(redis.ConnectionPool(**address.connection_options(settings)))

    def run(self, operation: Operation[T]) -> T:
        driver = _Driver(operation, self.settings, self._patience)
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
        self._pool.disconnect()

    def _send(self, request: Send) -> list[Any]:
        connection = self._pool.get_connection()
        try:
            connection.send_packed_command(connection.pack_commands(request.commands))
            return [connection.read_response() for _ in request.commands]
        except BaseException:
            connection.disconnect()  # Replies may be left unread.
            raise
        finally:
            self._pool.release(connection)


class AsyncConnection:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        options = address.connection_options(settings, redis.asyncio.connection.parse_url, redis.asyncio.retry.Retry)
        self._pool = _checked(redis.asyncio.ConnectionPool(**options))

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
        await self._pool.disconnect()

    async def _send(self, request: Send) -> list[Any]:
        connection = await self._pool.get_connection()
        try:
            await connection.send_packed_command(connection.pack_commands(request.commands))
            return [await connection.read_response() for _ in request.commands]
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
        finally:
            await self._pool.release(connection)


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
        deadline = Deadline(self._patience)
        while True:
            self.reply = self.error = None
            yield request
            if isinstance(request, Send):
                self.error = _translate(self.error or _failure_in_transaction(request, self.reply), self._settings)
            if not isinstance(self.error, RedisUnavailableError) or deadline.has_passed:
                return
            yield Pause(_RETRY_PAUSE_SECONDS)


def _failure_in_transaction(request: Send, replies: list[Any]) -> Exception | None:
    inner = replies[-1] if request.commands[-1] == ("EXEC",) else []
    return next((reply for reply in inner if isinstance(reply, Exception)), None)


def _translate(error: Exception | None, settings: Settings) -> Exception | None:
    if not isinstance(error, exceptions.RedisError | OSError):
        return error
    redis_at, said = f"Redis at {address.describe(settings)}", str(error).rstrip(".")
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return RedisRefusedError(f"{redis_at} refused the user or password. Check {env_name('redis_url')}.")
    if isinstance(error, exceptions.OutOfMemoryError):
        return RedisFullError(f"{redis_at} is out of memory. Raise `maxmemory`, or let the workers catch up.")
    if "near '#'" in said:  # The first line of our scripts.
        return RedisRefusedError(f"{redis_at} is too old: version 7.0 or later is needed.")
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return RedisRefusedError(f"{redis_at} has a certificate that is not trusted. Add `?ssl_ca_certs=` to the URL.")
    # A failover, or a script that takes long, passes by itself.
    if isinstance(error, exceptions.ResponseError) and not _is_passing(error):
        return RedisRefusedError(f"{redis_at} refused a command: {said}.")
    hint = "" if settings.redis_url else f" Start `flow-assembler worker`, or set {env_name('redis_url')}."
    return RedisUnavailableError(f"{redis_at} does not answer: {said}.{hint}")


def _is_passing(error: exceptions.ResponseError) -> bool:
    passing = exceptions.ReadOnlyError | exceptions.MasterDownError
    return isinstance(error, passing) or str(error).startswith("BUSY ")


def _checked(pool: Any) -> Any:
    """redis-py finds an unknown option in the URL only when it first connects."""
    try:
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, ValueError, exceptions.RedisError):
        raise address.invalid_url() from None
    return pool
