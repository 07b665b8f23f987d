"""A job as a worker sees it: claim it, keep its lease, lead or follow, and end it. And what any worker clears up."""

from base64 import b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, cast
from uuid import uuid4

from flow_assembler.model.base import to_json
from flow_assembler.model.diagnostics import diagnose, may_pass
from flow_assembler.model.errors import RedisFullError, UnavailableError
from flow_assembler.model.outcomes import Event, Outcome, Reason
from flow_assembler.settings import Settings
from flow_assembler.store.events.abridging import abridge, pack_rest
from flow_assembler.store.keys import TenantKeys, split_ref
from flow_assembler.store.redis.operations import Command, Operation, ask, pairs, send
from flow_assembler.store.redis.scripts import Script

Role = Literal["lead", "look", "follow"]
Ending = Literal["ended", "not-notified", "gone", "again"]

TASK_NAME = "flow_assembler.assemble"

_CLAIM, _RENEW, _LEAD, _FINISH, _SWEEP, _TIDY = map(Script, ("claim", "renew", "lead", "finish", "sweep", "tidy"))
_STREAM_OF = {"assembled": "assembled", "rejected": "failed", "failed": "failed"}
_SMALL_BYTES = 256 * 1024  # Lua copies what it is given.
_INCOMING_SECONDS = 60
_MOST_TIDYING_STEPS = 20
_TRIES_TO_GIVE_UP = 2  # A job past its attempts is still claimed, so that a worker can say so.
_NEVER_ENDED = diagnose("attempts-exhausted", "No worker could end the job.", "See the workers' logs.")


class KnownFlow(NamedTuple):
    """What a flow id stood for when a run was submitted by that id."""

    hash: str
    environment: str
    name: str | None


@dataclass(frozen=True)
class Job:
    ref: str
    token: str
    id: str
    tenant: str
    keys: TenantKeys
    reason: Reason
    is_urgent: bool  # Somebody waits for it.
    flow_id: str | None
    revision: int
    notifies: bool
    attempts: int
    waited_milliseconds: float
    is_superseded: bool
    failure: Outcome | None  # The producer's refusal, or how the job that this one waited for has failed.
    known_flow: KnownFlow | None
    has_request: bool
    size: int
    payload: bytes | None = field(repr=False)  # A small one comes with the claim.


@dataclass(frozen=True)
class ToCache:
    """What goes into the cache in the step that ends a job."""

    entry: bytes = b""  # It replaces the one that is there, even if the job was a hit.
    records: Mapping[str, bytes] = field(default_factory=dict)  # The new ones, by their names.
    digests: Collection[str] = ()  # Of all the flow's records, the reused ones too.
    gives_way: bool = False  # To an entry that a job with a dry run has stored meanwhile.


def claim(settings: Settings, lane: str, worker: str | None = None) -> Operation[Job | None]:
    """The job whose turn it is in the lane that a message came from."""
    token = uuid4().hex
    reply = yield from ask(
        _CLAIM(settings, lane=lane, token=token, lease_seconds=settings.lease_seconds, worker=worker)
    )
    if not reply:
        return None
    ref, fields, waited, is_superseded, payload = reply
    record = {name: value.decode(errors="replace") for name, value in pairs(fields).items()}
    tenant, job_id = split_ref(ref.decode())
    known_hash = record.get("known_hash")
    return Job(
        ref=ref.decode(),
        token=token,
        id=job_id,
        tenant=tenant,
        keys=TenantKeys(settings.prefix, tenant),
        reason=record["reason"],
        is_urgent=record["reason"] == "run" or "urgent" in record,
        flow_id=record.get("flow_id"),
        revision=int(record["revision"]),
        notifies="notify_queue" in record,
        attempts=int(record["attempts"]),
        waited_milliseconds=max(waited, 0) / 1000,
        is_superseded=bool(is_superseded),
        failure=Outcome.from_json(record["failure"]) if "failure" in record else None,
        known_flow=KnownFlow(known_hash, record["known_environment"], record.get("known_name")) if known_hash else None,
        has_request="has_request" in record,
        size=int(record["bytes"]),
        payload=payload,
    )


def read_payload(job: Job) -> Operation[bytes | None]:
    if job.payload is not None:
        return job.payload
    payloads: list[bytes | None] = yield from ask(("MGET", job.keys.of("payload", job.id)), reply_bytes=job.size)
    return payloads[0]


def renew(settings: Settings, job: Job) -> Operation[bool]:
    """False once the job has ended, or is another slot's."""
    return bool((yield from ask(_RENEW(settings, ref=job.ref, token=job.token, lease_seconds=settings.lease_seconds))))


def lead(
    settings: Settings, job: Job, environment: str, flow_hash: str, *, has_looked: bool = False, is_dry: bool = False
) -> Operation[Role]:
    entry = f"{environment}:{flow_hash}"
    command = _LEAD(settings, ref=job.ref, token=job.token, entry=entry, has_looked=has_looked, is_dry=is_dry)
    role = yield from ask(command)
    return cast(Role, role.decode())


def finish(settings: Settings, job: Job, event: Event, to_cache: ToCache) -> Operation[Ending]:
    command, reply = partial(_finishing, settings, job, event, to_cache), None
    if len(to_cache.entry) > _SMALL_BYTES:
        key = job.keys.of("incoming", job.token)
        store: list[Command] = [("HSET", key, "outcome", to_cache.entry), ("EXPIRE", key, _INCOMING_SECONDS)]
        with suppress(RedisFullError):  # A full Redis refuses a plain write, and the job must still end.
            *_, (*_, reply) = yield from send(("MULTI",), *store, command(b""), ("EXEC",), replica="awaited")
    ending, is_crowded = reply or (yield from ask(command(to_cache.entry), replica="awaited"))
    if is_crowded:
        with suppress(UnavailableError):  # The job has ended all the same.
            yield from tidy(settings)
    return cast(Ending, ending.decode())


def sweep(settings: Settings) -> Operation[list[str]]:
    """The ids of the jobs that were enqueued again."""
    command = _SWEEP(
        settings,
        grace_seconds=settings.lease_seconds / 3,
        most_attempts=settings.max_attempts + _TRIES_TO_GIVE_UP,
        diagnostics=to_json([_NEVER_ENDED]).decode(),
    )
    return [split_ref(ref.decode())[1] for ref in (yield from ask(command))]


def tidy(settings: Settings, *, unless_within: float = 0) -> Operation[None]:
    """Removes what has no TTL and is due, or past its share. Not if another worker has, within so many seconds."""
    for step in range(_MOST_TIDYING_STEPS):
        rest_ms = 0 if step else unless_within * 1000
        if not (yield from ask(_TIDY(settings, max_memory=settings.redis_memory_bytes, rest_ms=rest_ms))):
            return


def _finishing(settings: Settings, job: Job, event: Event, to_cache: ToCache, entry: bytes) -> Command:
    brief, whole = abridge(event), event.to_json()
    events = (whole, b"", b"") if brief is event else (brief.to_json(), whole, pack_rest(event))
    options: dict[str, Any] = {}
    if event.status == "failed":
        options["failure"] = event.to_outcome().to_json().decode()
        options["code"] = next((found.code for found in event.diagnostics if found.severity == "error"), None)
    elif event.flow_hash and event.status != "superseded":
        options["entry"] = f"{event.environment}:{event.flow_hash}"
    if to_cache.digests:
        options["records"] = " ".join(f"{event.environment}:{digest}" for digest in to_cache.digests)
    return _FINISH(
        settings,
        *events,
        b64encode(b"[[%b],{},{}]" % whole) if job.notifies else b"",
        entry,
        *(part for pair in to_cache.records.items() for part in pair),
        ref=job.ref,
        token=job.token,
        stream=_STREAM_OF.get(event.status),
        is_hit=event.cached,
        gives_way=to_cache.gives_way,
        may_pass=may_pass(event.diagnostics),
        **options,
    )
