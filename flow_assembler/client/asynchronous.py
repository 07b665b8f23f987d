"""`Client` for asyncio. See there for what each call does."""

from collections.abc import AsyncIterator, Awaitable, Collection
from functools import partial
from typing import Self

from flow_assembler.client.blocking import (
    DEFAULT_CLAIM_AFTER_SECONDS,
    DEFAULT_TIMEOUT_SECONDS,
    client_settings,
)
from flow_assembler.client.delivery import Delivery
from flow_assembler.client.lookup import look_up_or_assemble
from flow_assembler.flows.reading import Flow
from flow_assembler.model.outcomes import Event, Outcome, Reason
from flow_assembler.settings import Settings
from flow_assembler.store import cache, jobs
from flow_assembler.store.connections import AsyncConnection
from flow_assembler.store.keys import STREAMS, Name, Stream, Tenant
from flow_assembler.store.streams import Message, Subscription


class AsyncClient:
    """Belongs to one event loop. Flows are parsed and hashed in a thread, off that loop."""

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self.settings = client_settings(redis_url, settings)
        self._connection = AsyncConnection(self.settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def submit(
        self,
        flow: Flow,
        *,
        flow_id: Name | None = None,
        revision: int | None = None,
        reason: Reason = "save",
        notify: jobs.Notify | None = None,
        tenant: Tenant = None,
    ) -> str:
        return await self._connection.run(
            jobs.submit(self.settings, flow, tenant, flow_id=flow_id, revision=revision, reason=reason, notify=notify)
        )

    async def wait(
        self, job_id: str, timeout: float | None = DEFAULT_TIMEOUT_SECONDS, *, tenant: Tenant = None
    ) -> Event:
        return await self._connection.run(jobs.wait(self.settings, job_id, tenant, timeout))

    async def assemble(
        self,
        flow: Flow,
        *,
        flow_id: Name | None = None,
        revision: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
        tenant: Tenant = None,
    ) -> Outcome:
        return await self._connection.run(look_up_or_assemble(self.settings, flow, tenant, flow_id, revision, timeout))

    async def get(self, flow_hash: str, environment: str | None = None, *, tenant: Tenant = None) -> Outcome | None:
        return await self._connection.run(cache.read_outcome(self.settings, tenant, flow_hash, environment))

    async def latest(self, flow_id: Name, *, tenant: Tenant = None) -> Event | None:
        return await self._connection.run(jobs.latest(self.settings, flow_id, tenant))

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

        while received := await self._connection.run(subscription.receive(timeout)):
            for event, message in received:
                yield Delivery.of(event, partial(acknowledge, message))
