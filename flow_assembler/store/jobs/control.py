"""Jobs as an operator sees them: list them, cancel one, and retry one that has failed."""

from collections.abc import Iterable
from typing import Any, get_args
from uuid import uuid4

from flow_assembler.model.base import to_json
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import ArgumentError, NotRetriableError, RequestLostError, UnknownJobError
from flow_assembler.model.outcomes import Event
from flow_assembler.model.summary import JobState, JobSummary
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.jobs import producing
from flow_assembler.store.keys import QUEUES, Name, Tenant, TenantKeys, checked, job_ref, split_ref, tenant_segment
from flow_assembler.store.redis.operations import Operation, ask, batches, send
from flow_assembler.store.redis.scripts import Script

_CANCEL, _RETRY = Script("cancel"), Script("retry")
_PAGE = 500
_FIELDS = (
    *("state", "flow_id", "revision", "reason", "queue", "submitted"),
    *("started", "worker", "attempts", "bytes", "code"),
)
_CANCELLED = diagnose("job-cancelled", "The job was cancelled.", "Submit the flow again if it is still wanted.")
CANCELLED = to_json([_CANCELLED]).decode()  # As the scripts take it.


def list_jobs(
    settings: Settings,
    tenant: Tenant,
    *,
    all_tenants: bool = False,
    state: JobState | None = None,
    flow_id: Name | None = None,
) -> Operation[list[JobSummary]]:
    """With no `state`, all open jobs. Those that run come first, and then the oldest."""
    if state not in (None, *get_args(JobState)):
        raise ArgumentError(f"`state` must be one of {', '.join(get_args(JobState))}.")
    if all_tenants and tenant is not None:
        raise ArgumentError("Give either a tenant or all tenants.")
    flow_id = None if flow_id is None else checked(flow_id, "flow_id")
    start = "" if all_tenants else f"{tenant_segment(tenant)}:"
    refs = [split_ref(ref) for ref in (yield from _refs(settings.prefix, state)) if ref.startswith(start)]
    found: list[JobSummary] = []
    is_failed = state == "failed"
    for page in batches(refs, _PAGE):
        keys = (TenantKeys(settings.prefix, owner).of("failed" if is_failed else "job", job) for owner, job in page)
        *records, (seconds, microseconds) = yield from send(*(("HMGET", key, *_FIELDS) for key in keys), ("TIME",))
        now = int(seconds) * 10**6 + int(microseconds)
        found += (_summary(*ref, fields, now) for ref, fields in zip(page, records, strict=True) if fields[0])
    wanted = (job for job in found if state in (None, job.state) and flow_id in (None, job.flow_id))
    return sorted(wanted, key=lambda job: (get_args(JobState).index(job.state), -job.age_seconds))


def owners(settings: Settings, job_ids: Iterable[str]) -> Operation[dict[str, list[str]]]:
    """For each of these ids, the tenants that have an open or a failed job by it."""
    found: dict[str, list[str]] = {job_id: [] for job_id in job_ids}
    for ref in [*(yield from _refs(settings.prefix, None)), *(yield from _refs(settings.prefix, "failed"))]:
        tenant, job_id = split_ref(ref)
        if job_id in found:
            found[job_id].append(tenant)
    return found


def cancel(settings: Settings, job_id: str, tenant: Tenant) -> Operation[bool]:
    """False if the job had ended already."""
    reply = yield from ask(
        _CANCEL(settings, ref=job_ref(tenant, job_id), token=str(uuid4()), diagnostics=CANCELLED),
        replica="awaited",
    )
    if reply is None:
        raise producing.unknown_job(job_id)
    return bool(reply == b"cancelled")


def retry(settings: Settings, job_id: str, tenant: Tenant) -> Operation[str]:
    """Returns the new job's id. The failed job keeps its outcome, since a job has only one."""
    new_id = uuid4().hex
    verdict = yield from ask(
        _RETRY(settings, ref=job_ref(tenant, new_id), failed=job_ref(tenant, job_id)),
        replica="needed",
    )
    match verdict:
        case [b"not-kept", found]:
            raise _not_kept(job_id, found)
        case [b"request-lost"]:
            raise RequestLostError(
                f"Job {job_id} cannot be retried without its request, which went when its event was acknowledged, "
                "or has expired. Submit the run again."
            )
    producing.raise_if_refused(verdict, settings, f"The flow of job {job_id}")
    return new_id


def _refs(prefix: str, state: JobState | None) -> Operation[list[str]]:
    if state == "failed":
        members = yield from ask(("ZRANGE", f"{prefix}:failed", 0, -1))
        return [member.decode().rpartition(":")[0] for member in members]
    waiting = [f"waiting:{queue}" for queue in QUEUES if state in (None, "queued")]
    # In this order, a job that moves between the commands is still seen.
    sets = yield from send(*(("ZRANGE", f"{prefix}:{name}", 0, -1) for name in ("leases", *waiting, "leases")))
    return list(dict.fromkeys(ref.decode() for refs in sets for ref in refs))


def _summary(tenant: str, job_id: str, values: list[bytes | None], now: int) -> JobSummary:
    fields: dict[str, Any] = {
        name: value.decode(errors="replace") for name, value in zip(_FIELDS, values, strict=True) if value
    }
    state = fields["state"]
    return JobSummary(
        job_id=job_id,
        tenant=tenant,
        flow_id=fields.get("flow_id"),
        revision=int(fields["revision"]),
        reason=fields["reason"],
        queue=fields["queue"],
        state=state,
        age_seconds=max(now - int(fields["submitted"]), 0) / 1e6,
        running_seconds=(now - int(fields["started"])) / 1e6 if state == "running" and "started" in fields else None,
        worker=fields.get("worker") if state in ("running", "failed") else None,
        attempts=int(fields.get("attempts", 0)),
        bytes=int(fields["bytes"]),
        code=fields.get("code"),
    )


def _not_kept(job_id: str, found: bytes | None) -> UnknownJobError | NotRetriableError:
    if not found:
        return producing.unknown_job(job_id)
    if found == b"open":
        why = "it has not ended"
    elif (event := Event.from_json(found)).status != "failed":
        why = f"it ended as {event.status}, and only a job that failed can be"
    elif any(each.code == _CANCELLED.code for each in event.diagnostics):
        why = "it was cancelled, and gave up its flow. Submit the flow again"
    else:
        why = (
            "it was retried already, or its flow is no longer kept. That lasts for "
            f"{env_name('retry_ttl_seconds')}, while there is room. Submit the flow again"
        )
    return NotRetriableError(f"Job {job_id} cannot be retried: {why}.")
