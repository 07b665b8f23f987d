"""`retry`: submits the flows of failed jobs again."""

from flow_assembler.store.jobs import control
from flow_assembler.store.redis.connections import Connection
from worker.cli.job_choice import AllTenants, Choice, Every, FlowId, JobIds, Owner
from worker.cli.options import AsJson, RedisUrl


def retry(
    job_ids: JobIds = None,
    tenant: Owner = None,
    flow: FlowId = None,
    every: Every = False,
    all_tenants: AllTenants = False,
    redis_url: RedisUrl = None,
    as_json: AsJson = False,
) -> None:
    """Submit the flows of failed jobs again, each as a new job."""
    Choice(job_ids, tenant, flow, every, all_tenants, state="failed").apply(_retry, redis_url, as_json=as_json)


def _retry(connection: Connection, job_id: str, tenant: str) -> tuple[str, dict[str, object]]:
    new_id = connection.run(control.retry(connection.settings, job_id, tenant))
    return f"Retrying {job_id} as {new_id}.", {"new_job_id": new_id}
