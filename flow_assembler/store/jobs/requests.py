"""The request that a run carries to its scheduler. It may hold secrets, so no message here quotes it."""

import json
from functools import partial
from typing import Any

from flow_assembler.model.errors import ArgumentError, RequestLostError, UnknownJobError
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.keys import Tenant, TenantKeys, job_ref
from flow_assembler.store.redis.operations import Operation, ask, compute, send
from flow_assembler.store.redis.scripts import Script

_DROP = Script("drop_request")


def serialize(request: Any, settings: Settings) -> bytes:
    # Not with orjson, which writes NaN as null and refuses long integers.
    try:
        data = json.dumps(request, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        raise ArgumentError("`request` must be a JSON value: only what `json.load` could return, and no NaN.") from None
    if len(data) > settings.max_request_bytes:
        raise ArgumentError(
            f"`request` takes {len(data):,} bytes as JSON, and the limit is {settings.max_request_bytes:,}. "
            f"Pass large data by reference, or raise {env_name('max_request_bytes')}."
        )
    return data


def read(settings: Settings, job_id: str, tenant: Tenant) -> Operation[Any]:
    """None only if the job is known to have had no request, so that no run goes ahead without its input."""
    keys = TenantKeys(settings.prefix, tenant)
    # In this order, a job that ends between the commands is still seen.
    (data,), (is_open, had_one), event = yield from send(
        ("MGET", keys.of("request", job_id)),
        ("HMGET", keys.of("job", job_id), "queue", "has_request"),
        ("LINDEX", keys.of("outcome", job_id), 0),
    )
    if data is not None:
        return (yield from compute(partial(_parse, data, job_id)))
    if not (is_open or event):
        raise UnknownJobError(f"This tenant has no job {job_id!r}, or its outcome and its request have expired.")
    if had_one or (event and Event.from_json(event).has_request):
        raise RequestLostError(
            f"The request of job {job_id} is gone: its event was acknowledged, or it was dropped, or nobody "
            "came for it in time."
        )
    return None


def drop(settings: Settings, job_id: str, tenant: Tenant) -> Operation[None]:
    yield from ask(_DROP(settings, ref=job_ref(tenant, job_id)))


def _parse(data: bytes, job_id: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise RequestLostError(f"The request of job {job_id} is not JSON. Mend the producer that stored it.") from None
