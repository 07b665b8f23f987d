"""Turns redis-py's exceptions into ours, and so decides which faults are worth another try."""

import ssl

from redis import exceptions, sentinel
from redis.asyncio import sentinel as async_sentinel

from flow_assembler.model.errors import RedisFullError, RedisRefusedError, RedisUnavailableError, UnavailableError
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.redis import address
from flow_assembler.store.redis.operations import RefusedCommandError

REDIS_ERRORS = (exceptions.RedisError, OSError)

# What Redis answers during a failover, while a script takes long, and while it cannot write to its disk.
_PASSING = frozenset(
    {"READONLY", "NOREPLICAS", "MASTERDOWN", "UNBLOCKED", "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "BUSY", "MISCONF"}
)
_DISCARDED = "Transaction discarded because of: "


def redis_at(settings: Settings) -> str:
    return f"Redis at {address.describe(settings)}"


def needs_hash_tag(settings: Settings) -> RedisRefusedError:
    return RedisRefusedError(
        f"{redis_at(settings)} is in cluster mode, so all our keys need one hash tag. "
        f"Put the prefix in braces: {env_name('prefix')}={{{settings.prefix}}}."
    )


def translate(error: BaseException, settings: Settings) -> UnavailableError:
    """`RedisUnavailableError` is the one that may pass."""
    if isinstance(error, UnavailableError):
        return error
    redis, said = redis_at(settings), str(error).rstrip(".")
    if isinstance(error, sentinel.MasterNotFoundError | async_sentinel.MasterNotFoundError):
        return _no_primary(said, settings)
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return RedisRefusedError(f"{redis} refused the user or password. Check {env_name('redis_url')}.")
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return RedisRefusedError(f"{redis} has a certificate that is not trusted. Add `?ssl_ca_certs=` to the URL.")
    if not isinstance(error, exceptions.ResponseError):
        hint = "" if settings.redis_url else f" Start `flow-assembler worker`, or set {env_name('redis_url')}."
        return RedisUnavailableError(f"{redis} does not answer: {said}.{hint}")
    # A reply's first word is its error code. redis-py moves those that it knows to `status_code`.
    code = None if said.startswith(_DISCARDED) else getattr(error, "status_code", None)
    code = code or said.removeprefix(_DISCARDED).partition(" ")[0]
    if code == "OOM":
        return RedisFullError(f"{redis} is out of memory. Raise `maxmemory`, or let the workers catch up.")
    if code == "CROSSSLOT":
        return needs_hash_tag(settings)
    if code in _PASSING:
        return RedisUnavailableError(f"{redis} cannot serve now: {code} {said.removeprefix(f'{code} ')}.")
    return RefusedCommandError(f"{redis} refused a command: {said}.", code)


def _no_primary(said: str, settings: Settings) -> UnavailableError:
    """redis-py's message is not passed on, since it holds the Sentinels' connection options."""
    redis = redis_at(settings)
    if "AuthenticationError" in said:
        return RedisRefusedError(f"{redis}: a Sentinel refused the login. Check `?sentinel_password=` in the URL.")
    tls = ", `?ssl_ca_certs=`" if address.parse(settings).scheme == "rediss" else ""
    return RedisUnavailableError(
        f"{redis} does not answer: no Sentinel names a live primary. "
        f"Unless a failover is under way, check the Sentinels' addresses{tls} and the service's name."
    )
