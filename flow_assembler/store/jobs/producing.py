"""A job as its producer sees it: submit it, and wait for it."""

from functools import partial
from types import EllipsisType
from typing import Any, Protocol, cast, get_args
from uuid import uuid4

from flow_assembler.flows.reading import Flow, to_bytes
from flow_assembler.model.errors import (
    ArgumentError,
    BacklogFullError,
    RedisFullError,
    UnknownFlowError,
    UnknownJobError,
    WaitTimeoutError,
)
from flow_assembler.model.outcomes import Event, Outcome, Reason
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.events import abridging
from flow_assembler.store.jobs import payloads, requests
from flow_assembler.store.keys import Name, Tenant, TenantKeys, checked, job_ref
from flow_assembler.store.redis import address
from flow_assembler.store.redis.operations import Command, Deadline, Operation, Pause, ask, compute, send
from flow_assembler.store.redis.scripts import Script

SUBMIT = Script("submit")

_UNACCEPTED_PAYLOAD_SECONDS = 60
_WHY_UNKNOWN = {
    b"no-verdict": "no job for it has ended in this tenant, or it was dropped or has expired. Submit the flow itself",
    b"not-assembled": "it has no assembled revision. `latest` has its diagnostics",
    b"older": "its latest assembled revision is older than `revision`. Wait for the save, or see `latest`",
    b"evicted": "its graph has left the cache. Submit the flow itself",
}


class CeleryTask(Protocol):
    name: str
    app: Any


# A scheduler's task and its queue. A task that is given by name may be followed by its app's `global_keyprefix`.
Notify = tuple[str | CeleryTask, str] | tuple[str, str, str]


def submit(
    settings: Settings,
    flow: Flow | EllipsisType | None,
    tenant: Tenant,
    *,
    flow_id: Name | None = None,
    revision: int | None = None,
    reason: Reason = "save",
    notify: Notify | None = None,
    request: Any = None,
    job_id: str | None = None,
    refusal: Outcome | None = None,
    urgent: bool = False,
) -> Operation[str]:
    """A caller that tries again gives the same `job_id`, so that a lost reply does not double the job.

    With a `refusal`, the worker assembles nothing and publishes that outcome. An `urgent` job is served like a run
    request, whatever its reason.
    """
    if reason not in get_args(Reason):
        raise ArgumentError(f"`reason` must be one of {', '.join(get_args(Reason))}.")
    if revision is not None and not (type(revision) is int and 0 <= revision < 2**63):
        raise ArgumentError("`revision` must be an integer from 0 to 2**63 - 1.")
    if request is not None and reason != "run":
        raise ArgumentError('A `request` needs `reason="run"`.')
    target, by_id = _notify_options(notify, settings), _is_by_id(flow, flow_id, reason)
    payload = b"" if by_id else (yield from compute(partial(to_bytes, cast(Flow, flow), settings)))
    job_id = job_id or uuid4().hex
    accept = SUBMIT(
        settings,
        ref=job_ref(tenant, job_id),
        reason=reason,
        large=is_large(payload, settings),
        flow_id=None if flow_id is None else checked(flow_id, "flow_id"),
        revision=None if revision is None else str(revision),
        by_id=by_id,
        urgent=urgent,
        **target,
        max_request_bytes=settings.max_request_bytes,
        refusal=refusal and refusal.to_json().decode(),
    )
    # The payload stays out of the script, since Lua would copy it. NX keeps a repeat from giving it a TTL again.
    keys = TenantKeys(settings.prefix, tenant)
    values = {keys.of("payload", job_id): (yield from compute(partial(payloads.pack, payload)))}
    if request is not None:
        values[keys.of("request", job_id)] = yield from compute(partial(requests.serialize, request, settings))
    store: list[Command] = [("SET", *pair, "NX", "EX", _UNACCEPTED_PAYLOAD_SECONDS) for pair in values.items()]
    *_, (*_, verdict) = yield from send(("MULTI",), *store, accept, ("EXEC",), replica="needed")
    raise_if_refused(verdict, settings, f"The flow {str(flow_id)!r}")
    return job_id


def raise_if_refused(verdict: list[Any], settings: Settings, flow: str) -> None:
    """`verdict` is the reply of submit.lua, and `flow` names the flow at the start of a sentence."""
    match verdict:
        case [b"backlog", group, limit]:
            raise BacklogFullError(
                f"The consumer group {group.decode(errors='replace')!r} is {limit:,} or more events behind, so saves "
                f"and warm-ups are refused. Start its consumer, drop the group, or raise {env_name('max_backlog')} "
                "and `maxmemory`."
            )
        case [b"unknown-flow", why]:
            raise UnknownFlowError(f"{flow} cannot be run by its id: {_WHY_UNKNOWN[why]}.")
        case [b"memory", b"tenant"]:
            raise RedisFullError(
                f"This tenant's open jobs hold its whole share of Redis at {address.describe(settings)}, and the rest "
                "is kept for other tenants. Let the workers catch up, cancel some jobs, or raise `maxmemory`."
            )
        case [b"memory", _]:
            raise RedisFullError(
                f"Redis at {address.describe(settings)} is too full for this job: waiting flows may take half of "
                "`maxmemory`. Raise it, or let the workers catch up."
            )


def wait(settings: Settings, job_id: str, tenant: Tenant, timeout: float | None) -> Operation[Event]:
    keys, deadline = TenantKeys(settings.prefix, tenant), Deadline(timeout)
    outcome = keys.of("outcome", job_id)
    while True:
        # In this order, a job that ends between the two commands is still seen.
        look = ("EXISTS", keys.of("job", job_id)), ("LINDEX", outcome, 0)
        is_open, event = yield from send(*look, until=deadline)
        if not (event or is_open):
            # A former primary knows nothing of newer jobs. It refuses this write, which changes nothing.
            _, is_open, event = yield from send(("LREM", outcome, 0, ""), *look, until=deadline)
        if not (event or is_open):
            raise unknown_job(job_id)
        if not event and deadline.has_passed:
            raise WaitTimeoutError(f"Job {job_id} has not ended after {timeout:g} s. Is a worker serving its queue?")
        try:
            # Moving the one element onto its own list leaves it there for every other waiter.
            move = ("BLMOVE", outcome, outcome, "LEFT", "LEFT", deadline.within(settings.redis_timeout_seconds / 2))
            if event := event or (yield from ask(move, until=deadline, instead=("LINDEX", outcome, 0))):
                return (yield from abridging.complete(settings, Event.from_json(event)))
        except RedisFullError:  # It counts as a write.
            yield Pause(deadline.within(0.1))


def unknown_job(job_id: str) -> UnknownJobError:
    return UnknownJobError(f"This tenant has no job {job_id!r}, or its outcome has expired.")


def is_large(payload: bytes, settings: Settings) -> bool:
    """Judged without parsing. Each node's template has a `_type`, and a wrong guess only picks another queue."""
    return len(payload) >= settings.large_flow_bytes or payload.count(b'"_type"') >= settings.large_flow_vertices


def _is_by_id(flow: object, flow_id: Name | None, reason: Reason) -> bool:
    """To pass None for any other reason submits JSON's null, which is a flow that Langflow has saved with no data."""
    may_be = flow_id is not None and reason == "run"
    if flow is ... and not may_be:
        raise ArgumentError('Give a flow, or else `flow_id` and `reason="run"` to run one that is assembled already.')
    return may_be and (flow is ... or flow is None)


def _notify_options(notify: Notify | None, settings: Settings) -> dict[str, str]:
    """As submit.lua takes them. The script that ends the job pushes the task."""
    match notify:
        case None:
            return {}
        case [object(name=task, app=app), queue]:
            keyprefix = app.conf.broker_transport_options.get("global_keyprefix")
        case [str(task), queue]:
            keyprefix = ""
        case [str(task), queue, keyprefix]:
            pass
        case _:
            raise ArgumentError("`notify` must be a Celery task or its name, and its queue.")
    task, queue = checked(task, "notify"), checked(queue, "notify")
    keyprefix = checked(keyprefix, "global_keyprefix") if keyprefix else ""
    if (keyprefix + queue).startswith(f"{settings.prefix}:"):
        raise ArgumentError(f"The queue in `notify` may not start with `{settings.prefix}:`; those keys are ours.")
    return {"notify_task": task, "notify_queue": queue, "notify_keyprefix": keyprefix}
