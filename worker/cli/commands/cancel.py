"""`cancel`: ends jobs that wait or run."""

from flow_assembler.store.jobs import control
from flow_assembler.store.redis.connections import Connection
from worker.cli.job_choice import AllTenants, Choice, Every, FlowId, JobIds, Owner
from worker.cli.options import AsJson, RedisUrl


def cancel(
    job_ids: JobIds = None,
    tenant: Owner = None,
    flow: FlowId = None,
    every: Every = False,
    all_tenants: AllTenants = False,
    redis_url: RedisUrl = None,
    as_json: AsJson = False,
) -> None:
    """End jobs that wait or run. Each ends as failed, with the code job-cancelled."""
    Choice(job_ids, tenant, flow, every, all_tenants, state=None).apply(_cancel, redis_url, as_json=as_json)


def _cancel(connection: Connection, job_id: str, tenant: str) -> tuple[str, dict[str, object]]:
    is_cancelled = connection.run(control.cancel(connection.settings, job_id, tenant))
    return f"Cancelled {job_id}." if is_cancelled else f"{job_id} had ended already.", {"cancelled": is_cancelled}
