"""Compares a Langflow server's flows with our entries and pointers, and orders what is missing."""

import time
from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

from flow_assembler.assembly import assemble
from flow_assembler.client.warmup import Order, hash_of, look_up
from flow_assembler.flows.files import FlowFile
from flow_assembler.langflow.rest_api import Config, Fetched, Header, LangflowServer, User
from flow_assembler.langflow.revisions import SECOND, end_of_second, revision_at, start_of_second
from flow_assembler.model.codes import POLICY_CODES
from flow_assembler.model.diagnostics import quote, shorten
from flow_assembler.model.errors import FlowError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import Settings
from flow_assembler.store import fetches
from flow_assembler.store.cache import pointers
from flow_assembler.store.redis.connections import Connection

# A save takes its time before it commits. Until this much later, another may still turn up under the same second.
_SETTLED_AFTER = 5 * SECOND


def orders_for_server(server: LangflowServer, connection: Connection) -> tuple[int, Iterator[Order]]:
    """How many flows are listed, and an order for each of the key's owner's that is still there in its turn."""
    owner, headers = server.owner(), server.headers()
    policy = _policy(server.config(), owner, connection.settings)
    orders = (_unchanged(each, owner.id, connection) or _fetch(server, each, owner.id, connection) for each in headers)
    return len(headers), (_titled(_under(policy, order)) for order in orders if order)


def _policy(config: Config, owner: User, settings: Settings) -> Settings | None:
    """Langflow's policy for this user in terms of ours, or None if it forbids nothing."""
    is_restricted = config.custom_component_admin_only and not owner.is_superuser
    changes = {
        "allow_custom_components": not is_restricted,
        "block_code_interpreter_components": is_restricted,
        "substitute_outdated_component_code": False,  # The worker would run the saved code.
        "blocked_components": config.blocked_component_types,
    }
    return settings.model_copy(update=changes) if is_restricted or config.blocked_component_types else None


def _under(policy: Settings | None, order: Order) -> Order:
    """A flow that Langflow would refuse to its owner is reported, and not given to a worker."""
    if policy and order.file.data:
        for found in assemble(order.file.data, instantiate=False, settings=policy).diagnostics:
            if found.code in POLICY_CODES:
                message = f"Langflow's policy forbids {quote(found.vertex_id)} to this flow's owner."
                hint = "A superuser has blocked the component, or LANGFLOW_CUSTOM_COMPONENT_ADMIN_ONLY is on."
                fault = found.model_copy(update={"message": message, "hint": hint})
                return Order(FlowFile(order.file.origin, order.file.name, fault=fault), order.tenant)
    return order


def _titled(order: Order) -> Order:
    file = order.file
    return order._replace(file=replace(file, title=f"{shorten(file.name)} ({file.origin})")) if file.name else order


def _unchanged(header: Header, owner: UUID, connection: Connection) -> Order | None:
    flow_id, revision = str(header.id), _revision(header)
    flow_hash = connection.run(fetches.recall(connection.settings, owner, flow_id, revision))
    cached = _current_outcome(flow_hash, owner, flow_id, revision, connection)
    return Order(FlowFile(flow_id, header.name), owner, flow_id, revision, cached) if cached else None


def _fetch(server: LangflowServer, listed: Header, owner: UUID, connection: Connection) -> Order | None:
    flow_id = str(listed.id)
    try:
        fetched = server.fetch(listed.id)
        if fetched and _age(fetched) <= 0:
            # Rounded up, this copy would outrank a save that the plugin sends later in the same second.
            time.sleep(1)
            fetched = server.fetch(listed.id)
    except FlowError as error:
        return Order(FlowFile(flow_id, listed.name, fault=error.diagnostic), owner)
    # Langflow also lists the flows that others share with this user, and gives those without their secrets.
    if not fetched or fetched.header.user_id != owner:
        return None
    revision = _revision(fetched.header)
    file = FlowFile(flow_id, fetched.header.name, fetched.data)
    flow_hash = hash_of(file, connection)
    if flow_hash and fetched.header.updated_at and _age(fetched) > _SETTLED_AFTER:
        connection.run(fetches.remember(connection.settings, owner, flow_id, revision, flow_hash))
    return Order(file, owner, flow_id, revision, _current_outcome(flow_hash, owner, flow_id, revision, connection))


def _current_outcome(
    flow_hash: str | None, owner: UUID, flow_id: str, revision: int, connection: Connection
) -> Outcome | None:
    """The cached outcome, if the flow's pointer is up to date too. Reading them renews both."""
    pointer = connection.run(pointers.latest(connection.settings, flow_id, owner)) if flow_hash else None
    if not pointer or pointer.revision < start_of_second(revision):
        return None
    if pointer.revision <= revision and (pointer.flow_hash != flow_hash or pointer.status == "failed"):
        return None
    return look_up(flow_hash, owner, connection)


def _revision(header: Header) -> int:
    return end_of_second(revision_at(header.updated_at)) if header.updated_at else 0


def _age(fetched: Fetched) -> int:
    return revision_at(fetched.at) - _revision(fetched.header)
