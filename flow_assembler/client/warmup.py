"""Decides which flows need a job, and which are in the cache already."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flow_assembler.flows.canonical import canonicalize
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.errors import FlowError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.store import status
from flow_assembler.store.cache import entries
from flow_assembler.store.keys import Tenant
from flow_assembler.store.redis.connections import Connection


class Order(NamedTuple):
    """A flow to submit, unless its outcome is `cached`."""

    file: FlowFile
    tenant: Tenant
    flow_id: str | None = None
    revision: int | None = None
    cached: Outcome | None = None


def orders_for_files(files: Iterable[FlowFile], tenant: Tenant, connection: Connection) -> Iterator[Order]:
    """A file says nothing of when it was saved, so it gets no flow id and moves no pointer."""
    for file in files:
        yield Order(file, tenant, cached=look_up(hash_of(file, connection), tenant, connection))


def hash_of(file: FlowFile, connection: Connection) -> str | None:
    try:
        return (file.canonical or canonicalize(file.data, connection.settings)).hash
    except FlowError:
        return None


def look_up(flow_hash: str | None, tenant: Tenant, connection: Connection) -> Outcome | None:
    """A hit renews the entry's TTL. One that lacks its dry run does not count, if a worker can make that."""
    hit = connection.run(entries.read_outcome(connection.settings, tenant, flow_hash)) if flow_hash else None
    if hit and hit.lacks_dry_run:
        workers = connection.run(status.read_activity(connection.settings)).workers
        return None if any(each.makes_dry_runs for each in workers) else hit
    return hit
