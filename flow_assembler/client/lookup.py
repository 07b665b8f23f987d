"""Answers `assemble`: from the cache if it can, else through the queue."""

from contextlib import suppress
from functools import partial

from flow_assembler.client.known_flows import KnownFlows
from flow_assembler.flows.reading import Flow, to_bytes
from flow_assembler.model.errors import FlowError, RedisFullError
from flow_assembler.model.outcomes import Event, Outcome
from flow_assembler.settings import Settings
from flow_assembler.store.cache import entries
from flow_assembler.store.jobs import producing
from flow_assembler.store.keys import Name, Tenant, tenant_segment
from flow_assembler.store.redis.operations import Operation, compute

_TRIES = 3


def look_up_or_assemble(
    settings: Settings,
    known_flows: KnownFlows,
    flow: Flow,
    tenant: Tenant,
    flow_id: Name | None,
    revision: int | None,
    timeout: float | None,
) -> Operation[Outcome]:
    try:
        payload = yield from compute(partial(to_bytes, flow, settings))
    except FlowError as error:
        return Outcome.from_diagnostics([error.diagnostic])
    name = None
    with suppress(FlowError):  # The worker has the last word, since its limits may be higher than ours.
        flow_hash, name = yield from compute(partial(known_flows.identify, tenant_segment(tenant), payload))
        if hit := (yield from entries.read_outcome(settings, tenant, flow_hash)):
            return hit.named(name)
    for _ in range(_TRIES):
        # The caller runs the graph itself, so no scheduler may take this for a run request.
        job_id = yield from producing.submit(
            settings, payload, tenant, flow_id=flow_id, revision=revision, reason="warmup", urgent=True
        )
        event = yield from producing.wait(settings, job_id, tenant, timeout)
        if outcome := (yield from outcome_of(settings, event)):
            return outcome.named(name)
    raise RedisFullError("Redis evicts the graph before it can be read. Raise `maxmemory`.")


def outcome_of(settings: Settings, event: Event) -> Operation[Outcome | None]:
    """The event's whole outcome, or None if its graph has left the cache."""
    if event.flow_hash and (event.status == "assembled" or event.diagnostics_omitted):
        if stored := (yield from entries.read_outcome(settings, event.tenant, event.flow_hash, event.environment)):
            return stored.model_copy(update={"cached": event.cached})
        if event.status == "assembled":
            return None
    return event.to_outcome()
