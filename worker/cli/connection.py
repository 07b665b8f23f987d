"""Gives a command its Redis: the one in the settings, or the private one for as long as the command runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from flow_assembler.settings import Settings
from flow_assembler.store.redis.connections import Connection
from worker.local.private_redis import private_redis


@contextmanager
def connected(settings: Settings) -> Iterator[Connection]:
    with nullcontext() if settings.redis_url else private_redis(settings), closing(Connection(settings)) as connection:
        yield connection
