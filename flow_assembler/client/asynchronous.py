"""`Client` for asyncio. See there for what each call does."""

from collections.abc import AsyncIterator, Awaitable, Collection
from functools import partial
from types import EllipsisType
from typing import Any, Self

from flow_assembler.client.blocking import (
    DEFAULT_CLAIM_AFTER_SECONDS,
    DEFAULT_TIMEOUT_SECONDS,
    client_settings,
)
from flow_assembler.client.delivery import Claim, Delivery
from flow_assembler.client.inventory import Inventory, Selection
from flow_assembler.client.known_flows import KnownFlows
from flow_assembler.client.lookup import look_up_or_assemble
from flow_assembler.flows.reading import Flow
from flow_assembler.model.outcomes import Event, Outcome, Reason, Status
from flow_assembler.model.summary import FlowSummary, JobState, JobSummary
from flow_assembler.settings import Settings
from flow_assembler.store.cache import entries, pointers
from flow_assembler.store.events.streams import Message, Subscription
from flow_assembler.store.jobs import control, producing, requests
from flow_assembler.store.jobs.producing import Notify
from flow_assembler.store.keys import STREAMS, Name, Stream, Tenant
from flow_assembler.store.redis.connections import AsyncConnection, Connection


class AsyncClient:
    """Belongs to one event loop. Flows are parsed and hashed in a thread, off that loop."""

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self.settings = client_settings(redis_url, settings)
        self._known_flows = KnownFlows(self.settings)
        self._connection = AsyncConnection(self.settings)
        self._for_threads = Connection(self.settings)  # It connects only if a delivery is kept by `extending`.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()
        self._for_threads.close()

    async def submit(
        self,
        flow: Flow | EllipsisType | None = ...,
        *,
        flow_id: Name | None = None,
        revision: int | None = None,
        reason: Reason = "save",
        notify: Notify | None = None,
        request: Any = None,
        tenant: Tenant = None,
    ) -> str:
        return await self._connection.run(
            producing.submit(
                self.settings,
                flow,
                tenant,
                flow_id=flow_id,
                revision=revision,
                reason=reason,
                notify=notify,
                request=request,
            )
        )

    async def request(self, job_id: str, *, tenant: Tenant = None) -> Any:
        return await self._connection.run(requests.read(self.settings, job_id, tenant))

    async def drop_request(self, job_id: str, *, tenant: Tenant = None) -> None:
        await self._connection.run(requests.drop(self.settings, job_id, tenant))

    async def wait(
        self, job_id: str, timeout: float | None = DEFAULT_TIMEOUT_SECONDS, *, tenant: Tenant = None
    ) -> Event:
        return await self._connection.run(producing.wait(self.settings, job_id, tenant, timeout))

    async def jobs(
        self,
        *,
        tenant: Tenant = None,
        all_tenants: bool = False,
        state: JobState | None = None,
        flow_id: Name | None = None,
    ) -> list[JobSummary]:
        listing = control.list_jobs(self.settings, tenant, all_tenants=all_tenants, state=state, flow_id=flow_id)
        return await self._connection.run(listing)

    async def cancel(self, job_id: str, *, tenant: Tenant = None) -> bool:
        return await self._connection.run(control.cancel(self.settings, job_id, tenant))

    async def retry(self, job_id: str, *, tenant: Tenant = None) -> str:
        return await self._connection.run(control.retry(self.settings, job_id, tenant))

    async def assemble(
        self,
        flow: Flow,
        *,
        flow_id: Name | None = None,
        revision: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
        tenant: Tenant = None,
    ) -> Outcome:
        return await self._connection.run(
            look_up_or_assemble(self.settings, self._known_flows, flow, tenant, flow_id, revision, timeout)
        )

    async def get(self, flow_hash: str, environment: str | None = None, *, tenant: Tenant = None) -> Outcome | None:
        return await self._connection.run(
            entries.read_outcome(self.settings, tenant, flow_hash, environment, stale_too=environment is not None)
        )

    async def latest(self, flow_id: Name, *, tenant: Tenant = None) -> Event | None:
        return await self._connection.run(pointers.latest(self.settings, flow_id, tenant))

    async def flows(
        self,
        *,
        tenant: Tenant = None,
        all_tenants: bool = False,
        status: Status | None = None,
        code: str | None = None,
        uses: str | None = None,
        runnable: bool | None = None,
        stale: bool | None = None,
    ) -> AsyncIterator[FlowSummary]:
        inventory = Inventory(self.settings, tenant, all_tenants, Selection(status, code, uses, runnable, stale))
        while (page := await self._connection.run(inventory.next_page())) is not None:
            for flow in page:
                yield flow

    async def results(
        self,
        group: str,
        *,
        consumer: str | None = None,
        streams: Collection[Stream] = STREAMS,
        claim_after: float = DEFAULT_CLAIM_AFTER_SECONDS,
        timeout: float | None = None,
    ) -> AsyncIterator[Delivery[Awaitable[None]]]:
        subscription = Subscription(self.settings, group, consumer, streams, claim_after)

        async def acknowledge(message: Message) -> None:
            await self._connection.run(subscription.acknowledge(message))

        async def extend(message: Message) -> bool:
            return await self._connection.run(subscription.extend(message))

        def extend_blocking(message: Message) -> bool:
            return self._for_threads.run(subscription.extend(message))

        while received := await self._connection.run(subscription.receive(timeout)):
            event, message = received
            claim = Claim(partial(extend, message), partial(extend_blocking, message), claim_after)
            yield Delivery.of(event, partial(acknowledge, message), claim)
