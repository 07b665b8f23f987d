"""Compares a Langflow server's flows with our entries and pointers, and orders what is missing."""

import time
from collections.abc import Iterator
from uuid import UUID

from flow_assembler.client.warmup import Order, hash_of, look_up
from flow_assembler.flows.files import FlowFile
from flow_assembler.langflow.rest_api import Fetched, Header, LangflowServer
from flow_assembler.langflow.revisions import SECOND, end_of_second, revision_at, start_of_second
from flow_assembler.model.errors import FlowError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.store import fetches, jobs
from flow_assembler.store.connections import Connection

# A save takes its time before it commits. Until this much later, another may still turn up under the same second.
_SETTLED_AFTER = 5 * SECOND


def orders_for_server(server: LangflowServer, connection: Connection) -> tuple[int, Iterator[Order]]:
    """How many flows the key's owner has, and an order for each that is still there when its turn comes."""
    owner, headers = server.owner(), server.headers()
    orders = (_unchanged(header, owner, connection) or _fetch(server, header, owner, connection) for header in headers)
    return len(headers), filter(None, orders)


def _unchanged(header: Header, owner: UUID, connection: Connection) -> Order | None:
    flow_id, revision = str(header.id), _revision(header)
    flow_hash = connection.run(fetches.recall(connection.settings, owner, flow_id, revision))
    cached = _current_outcome(flow_hash, owner, flow_id, revision, connection)
    return Order(FlowFile(flow_id, header.name), owner, flow_id, revision, cached) if cached else None


def _fetch(server: LangflowServer, listed: Header, key_owner: UUID, connection: Connection) -> Order | None:
    flow_id = str(listed.id)
    try:
        fetched = server.fetch(listed.id)
        if fetched and _age(fetched) <= 0:
            # Rounded up, this copy would outrank a save that the plugin sends later in the same second.
            time.sleep(1)
            fetched = server.fetch(listed.id)
    except FlowError as error:
        return Order(FlowFile(flow_id, listed.name, fault=error.diagnostic), key_owner)
    if not fetched:
        return None
    owner, revision = fetched.header.user_id or key_owner, _revision(fetched.header)
    file = FlowFile(flow_id, fetched.header.name, fetched.data)
    flow_hash = hash_of(file, connection)
    if flow_hash and fetched.header.updated_at and _age(fetched) > _SETTLED_AFTER:
        connection.run(fetches.remember(connection.settings, key_owner, flow_id, revision, flow_hash))
    return Order(file, owner, flow_id, revision, _current_outcome(flow_hash, owner, flow_id, revision, connection))


def _current_outcome(
    flow_hash: str | None, owner: UUID, flow_id: str, revision: int, connection: Connection
) -> Outcome | None:
    """The cached outcome, if the flow's pointer is up to date too. Reading them renews both."""
    pointer = connection.run(jobs.latest(connection.settings, flow_id, owner)) if flow_hash else None
    if not pointer or pointer.revision < start_of_second(revision):
        return None
    if pointer.revision <= revision and (pointer.flow_hash != flow_hash or pointer.status == "failed"):
        return None
    return look_up(flow_hash, owner, connection)


def _revision(header: Header) -> int:
    return end_of_second(revision_at(header.updated_at)) if header.updated_at else 0


def _age(fetched: Fetched) -> int:
    return revision_at(fetched.at) - _revision(fetched.header)
