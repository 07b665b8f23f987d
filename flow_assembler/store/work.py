"""A job as a worker sees it: claim it, keep its lease, lead or follow, and end it. The scripts say how."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast
from uuid import uuid4

from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.outcomes import Event, Outcome, Reason
from flow_assembler.settings import Settings
from flow_assembler.store import kept, scripts
from flow_assembler.store.keys import TenantKeys, split_ref
from flow_assembler.store.notification import celery_message
from flow_assembler.store.operations import Operation, ask, pairs

Role = Literal["lead", "look", "follow"]
Ending = Literal["ended", "not-notified", "gone", "again"]

_STREAM_OF = {"assembled": "assembled", "rejected": "failed", "failed": "failed"}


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
    flow_id: str | None
    revision: int
    notify: tuple[str, str] | None
    attempts: int
    waited_milliseconds: float
    is_superseded: bool
    failure: Outcome | None  # The producer's refusal, or how the job that this one waited for has failed.
    known_flow: KnownFlow | None
    has_request: bool
    payload: bytes | None = field(default=None, repr=False)  # A small one comes with the claim.


def claim(settings: Settings, ref: str, lane: str | None = None, worker: str | None = None) -> Operation[Job | None]:
    """With the lane that the message came from, this gets the job whose turn it is, which need not be `ref`."""
    token, lease = uuid4().hex, settings.lease_seconds
    reply = yield from ask(scripts.CLAIM(settings, ref=ref, lane=lane, token=token, lease_seconds=lease, worker=worker))
    if not reply:
        return None
    ref = reply[3].decode()
    record = {name: value.decode(errors="replace") for name, value in pairs(reply[0]).items()}
    tenant, job_id = split_ref(ref)
    routing_key = record.get("notify_routing_key", record.get("notify_queue"))  # Release 0.1 had no key prefix.
    known_hash = record.get("known_hash")
    return Job(
        ref=ref,
        token=token,
        id=job_id,
        tenant=tenant,
        keys=TenantKeys(settings.prefix, tenant),
        reason=record["reason"],
        flow_id=record.get("flow_id"),
        revision=int(record["revision"]),
        notify=(record.get("notify_task", ""), routing_key) if routing_key is not None else None,
        attempts=int(record["attempts"]),
        waited_milliseconds=max(reply[1], 0) / 1000,
        is_superseded=bool(reply[2]),
        failure=Outcome.from_json(record["failure"]) if "failure" in record else None,
        known_flow=KnownFlow(known_hash, record["known_environment"], record.get("known_name")) if known_hash else None,
        has_request="has_request" in record,
        payload=reply[4],
    )


def read_payload(job: Job) -> Operation[bytes | None]:
    if job.payload is not None:
        return job.payload
    payloads: list[bytes | None] = yield from ask(("MGET", job.keys.payload(job.id)))
    return payloads[0]


def renew(settings: Settings, job: Job) -> Operation[bool]:
    """False once the job has ended, or is another slot's."""
    command = scripts.RENEW(settings, ref=job.ref, token=job.token, lease_seconds=settings.lease_seconds)
    return bool((yield from ask(command)))


def lead(
    settings: Settings, job: Job, environment: str, flow_hash: str, *, has_looked: bool = False
) -> Operation[Role]:
    flight, entry = (
        job.keys.flight(environment, flow_hash),
        None if has_looked else job.keys.entry(environment, flow_hash),
    )
    role: Role = (
        yield from ask(scripts.LEAD(settings, ref=job.ref, token=job.token, flight=flight, entry=entry))
    ).decode()
    return role


def finish(
    settings: Settings,
    job: Job,
    event: Event,
    cached: Mapping[str, bytes],
    instances: Collection[str] = (),
    *,
    in_full: bool = False,
) -> Operation[Ending]:
    """`cached` holds the keys and values that go into the cache in the same step.

    `instances` are the digests of all the flow's constructed vertices, the reused ones too. Redis mostly has the
    sources, so unless `in_full` is set, they are sent only if the script says that it lacks one.
    """
    left_out = {} if in_full else _sources_worth_leaving_out(job, cached)
    serialized = event.to_json()
    command = scripts.FINISH(
        settings,
        serialized,
        celery_message(*job.notify, serialized) if job.notify else b"",
        *(part for pair in cached.items() if pair[0] not in left_out for part in pair),
        ref=job.ref,
        token=job.token,
        left_out=left_out or None,
        stream=_STREAM_OF.get(event.status),
        stream_length=settings.stream_length,
        outcome_ttl=settings.outcome_ttl_seconds,
        retry_ttl=settings.retry_ttl_seconds,
        **kept.finish_options(settings, event, instances),
        shared_failure=event.to_outcome().to_json().decode() if event.status == "failed" else None,
    )
    ending, is_crowded, _ = (yield from ask(command, replica="awaited")).decode().partition("!")
    if ending == "lacking":
        return (yield from finish(settings, job, event, cached, instances, in_full=True))
    if is_crowded:
        with suppress(UnavailableError):  # The job has ended all the same.
            yield from kept.tidy(settings)
    return cast(Ending, ending)


def _sources_worth_leaving_out(job: Job, cached: Mapping[str, bytes]) -> dict[str, int]:
    """Their lengths by their keys. Beside a large entry, they are not worth the risk of sending that twice."""
    start = job.keys.source("")
    lengths = {key: len(value) for key, value in cached.items() if key.startswith(start)}
    return lengths if 10 * sum(lengths.values()) >= sum(map(len, cached.values())) else {}


def sweep(settings: Settings) -> Operation[list[str]]:
    """The ids of the jobs that were enqueued again."""
    refs = yield from ask(scripts.SWEEP(settings, grace_seconds=settings.lease_seconds / 3))
    return [split_ref(ref.decode())[1] for ref in refs]
