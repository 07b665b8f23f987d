"""One job, from its claim to its outcome."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial

from flow_assembler.assembly import assemble_canonical
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize
from flow_assembler.isolation.child_handle import AbandonedError
from flow_assembler.model.diagnostics import by_severity, diagnose, shorten
from flow_assembler.model.errors import ChildUnavailableError, FlowError, UnavailableError
from flow_assembler.model.outcomes import Event, Outcome
from flow_assembler.model.timings import Stopwatch
from flow_assembler.settings import env_name
from flow_assembler.store.cache import entries
from flow_assembler.store.jobs import payloads, work
from tasks.records import Records
from tasks.slot import Slot

logger = logging.getLogger(__name__)

# A whole event is copied to a pointer and a queue. The cache entry holds the rest.
_MOST_DIAGNOSTICS = 1000
_LONGEST_NAME = 1000


@dataclass
class _Result:
    outcome: Outcome
    to_cache: work.ToCache = field(default_factory=work.ToCache)
    instantiated: int = 0
    reused: int = 0
    environment: str | None = None  # If it is not this worker's.
    shared: int = 0
    flow: CanonicalFlow | None = None  # To free a large one takes a while, which nobody is to wait for.


def run_job(slot: Slot, lane: str) -> None:
    job = None
    try:
        if job := slot.connection.run(work.claim(slot.settings, lane, slot.worker)):
            with slot.leases.holding(job):
                watch = Stopwatch()
                if result := _attempt(slot, job, watch):
                    _finish(slot, job, result, watch)
    except AbandonedError:
        context = {"action": "job_abandoned", "job_id": job and job.id}
        logger.info("The job was cancelled, or is another worker's now.", extra=context)
    except UnavailableError as error:
        context = {"action": "job_deferred", "job_id": job and job.id}
        logger.warning("The job will be enqueued again: %s", error, extra=context)


def _attempt(slot: Slot, job: work.Job, watch: Stopwatch) -> _Result | None:
    """None if the job now waits for another, which is assembling the same flow."""
    if job.is_superseded:
        return _Result(Outcome(status="superseded"))
    if job.attempts > slot.settings.max_attempts and not job.failure:
        message = f"The job was tried {slot.settings.max_attempts} times, and each time its worker died."
        hint = f"Look for workers killed for memory, then submit it again. {env_name('max_attempts')} sets the tries."
        return _failed("attempts-exhausted", message, hint)
    flow_hash = name = None
    try:
        if job.known_flow:
            return _look_up(slot, job, job.known_flow, watch)
        flow = _read(slot, job)
        flow_hash, name = flow.hash, flow.name
        watch.lap("read")
        result = _Result(job.failure) if job.failure else _assemble(slot, job, flow, watch)
    except AbandonedError:
        raise
    except FlowError as error:
        result = _Result(Outcome.from_diagnostics([error.diagnostic]))
    except Exception as error:
        if isinstance(error, UnavailableError) and not isinstance(error, ChildUnavailableError):
            raise
        logger.exception("The job raised.", extra={"action": "job_raised", "job_id": job.id, "flow_hash": flow_hash})
        # Only our own messages are known to hold no secret.
        cause = str(error) if isinstance(error, ChildUnavailableError) else f"It raised {type(error).__name__}."
        result = _failed(
            "internal-error", f"The worker could not do the job. {cause}", "See the worker's log.", flow_hash
        )
    return result and replace(result, outcome=result.outcome.named(name))


def _look_up(slot: Slot, job: work.Job, flow: work.KnownFlow, watch: Stopwatch) -> _Result:
    """A run by id has no flow to assemble, so an entry of an earlier environment serves until there is a newer one."""
    for environment in dict.fromkeys([slot.environment, flow.environment]):
        if hit := slot.connection.run(entries.read_outcome(slot.settings, job.tenant, flow.hash, environment)):
            watch.lap("cache")
            return _Result(hit.named(flow.name), environment=environment)
    watch.lap("cache")
    return _failed("internal-error", "The flow's graph has left the cache.", "Submit the flow itself.", flow.hash)


def _read(slot: Slot, job: work.Job) -> CanonicalFlow:
    if (payload := slot.connection.run(work.read_payload(job))) is None:
        hint = "Set `maxmemory-policy` to volatile-lru, and submit the flow again."
        raise FlowError(diagnose("internal-error", "The job's payload is gone from Redis.", hint))
    return canonicalize(payloads.unpack(payload, slot.settings), slot.settings)


def _assemble(slot: Slot, job: work.Job, flow: CanonicalFlow, watch: Stopwatch) -> _Result | None:
    settings, run = slot.settings, slot.connection.run
    dry_runner = slot.dry_runner if slot.dry_runner.is_possible and not job.is_urgent else None
    lead = partial(work.lead, settings, job, slot.environment, flow.hash, is_dry=bool(dry_runner))
    role = first_role = run(lead())
    if role == "look":
        hit = run(entries.read_outcome(settings, job.tenant, flow.hash, slot.environment))
        if hit and not (dry_runner and hit.lacks_dry_run):
            watch.lap("cache")
            return _Result(hit)
        role = run(lead(has_looked=True))
    if role == "follow":
        return None
    watch.lap("cache")

    records = Records(slot, job, watch)
    outcome, graph = assemble_canonical(flow, settings, records, watch, dry_runner)
    stored = graph.fields if outcome.status == "assembled" else None
    entry = b"" if outcome.status == "failed" else entries.pack_outcome(outcome, stored)
    watch.lap("serialize")
    gives_way = outcome.lacks_dry_run and slot.dry_runner.is_possible and first_role == "lead"
    to_cache = work.ToCache(entry, records.to_cache(), records.digests.values(), gives_way)
    watch.lap("pack")
    shared = len(records.shared)
    return _Result(outcome, to_cache, len(records.constructed) + shared, len(records.reused), shared=shared, flow=flow)


def _failed(code: str, message: str, hint: str, flow_hash: str | None = None) -> _Result:
    return _Result(Outcome.from_diagnostics([diagnose(code, message, hint)], flow_hash))


def _finish(slot: Slot, job: work.Job, result: _Result, watch: Stopwatch) -> None:
    event = _event(job, result, result.environment or slot.environment, watch)
    ending = slot.connection.run(work.finish(slot.settings, job, event, result.to_cache))
    context = {name: getattr(event, name) for name in ("job_id", "flow_hash", "flow_id", "tenant", "reason")}
    if ending == "again":  # Its entry has gone or come meanwhile, so it is back in its queue.
        return
    if ending == "gone":
        logger.info(
            "The job has ended already, or is another worker's now.", extra=context | {"action": "job_repeated"}
        )
        return
    if ending == "not-notified":
        logger.error("The job's `notify` queue is no list in Redis.", extra=context | {"action": "notify_failed"})
    slot.observer.job_ended(event)
    context |= {"status": event.status, "cached": event.cached, "attempt": job.attempts, "timings": event.timings}
    context["codes"] = sorted({found.code for found in event.diagnostics if found.severity == "error"})
    logger.info("The job ended: %s.", event.status, extra=context | {"action": "job_ended"})


def _event(job: work.Job, result: _Result, environment: str, watch: Stopwatch) -> Event:
    outcome = result.outcome
    diagnostics = outcome.diagnostics
    if len(diagnostics) > _MOST_DIAGNOSTICS:
        diagnostics = by_severity(diagnostics)[:_MOST_DIAGNOSTICS]
    return Event(
        job_id=job.id,
        status=outcome.status,
        flow_hash=outcome.flow_hash,
        environment=environment,
        flow_id=job.flow_id,
        revision=job.revision,
        tenant=job.tenant,
        reason=job.reason,
        cached=outcome.cached,
        diagnostics=diagnostics,
        diagnostics_omitted=len(outcome.diagnostics) - len(diagnostics),
        timings={"queue": job.waited_milliseconds} | watch.milliseconds,
        instantiated=result.instantiated,
        reused=result.reused,
        shared=result.shared,
        name=outcome.name and shorten(outcome.name, _LONGEST_NAME),
        runnable=outcome.runnable,
        uses=outcome.uses,
        references=outcome.references,
        dry_run=outcome.dry_run,
        has_request=job.has_request,
    )
