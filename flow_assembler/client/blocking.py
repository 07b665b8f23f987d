"""The blocking client. `AsyncClient` has the same calls; both only run the operations of `store`."""

from collections.abc import Collection, Iterator
from functools import partial
from types import EllipsisType
from typing import Any, Self

from flow_assembler.client.delivery import Claim, Delivery
from flow_assembler.client.inventory import Inventory, Selection
from flow_assembler.client.known_flows import KnownFlows
from flow_assembler.client.lookup import look_up_or_assemble
from flow_assembler.flows.reading import Flow
from flow_assembler.model.outcomes import Event, Outcome, Reason, Status
from flow_assembler.model.summary import FlowSummary, JobState, JobSummary
from flow_assembler.settings import Settings, load_settings
from flow_assembler.store.cache import entries, pointers
from flow_assembler.store.events.streams import Message, Subscription
from flow_assembler.store.jobs import control, producing, requests
from flow_assembler.store.jobs.producing import Notify
from flow_assembler.store.keys import STREAMS, Name, Stream, Tenant
from flow_assembler.store.redis.connections import Connection

# A job's own limit, and a minute in the queue.
DEFAULT_TIMEOUT_SECONDS = 360
DEFAULT_CLAIM_AFTER_SECONDS = 60


def client_settings(redis_url: str | None, settings: Settings | None) -> Settings:
    if settings is None:
        return load_settings(redis_url=redis_url)
    return settings.model_copy(update={"redis_url": redis_url}) if redis_url else settings


class Client:
    """Safe to share between threads. With no URL here or in the settings, it uses the private Redis."""

    def __init__(self, redis_url: str | None = None, *, settings: Settings | None = None) -> None:
        self.settings = client_settings(redis_url, settings)
        self._known_flows = KnownFlows(self.settings)
        self._connection = Connection(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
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
        """Enqueues the flow and returns the job's id. From then on the job ends with exactly one outcome.

        With `reason="run"`, `request` carries any JSON value to the scheduler, and `flow_id` can stand in for the flow:
        its latest revision that can run is meant, which must be `revision` or later if that is given.
        """
        return self._connection.run(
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

    def request(self, job_id: str, *, tenant: Tenant = None) -> Any:
        """What `submit` was given as `request`. Raises `RequestLostError` if there was one and it is gone."""
        return self._connection.run(requests.read(self.settings, job_id, tenant))

    def drop_request(self, job_id: str, *, tenant: Tenant = None) -> None:
        """For a scheduler that hears through `notify`, and so has no event to acknowledge."""
        self._connection.run(requests.drop(self.settings, job_id, tenant))

    def wait(self, job_id: str, timeout: float | None = DEFAULT_TIMEOUT_SECONDS, *, tenant: Tenant = None) -> Event:
        """Blocks until the job has ended, through a restart of Redis if need be."""
        return self._connection.run(producing.wait(self.settings, job_id, tenant, timeout))

    def jobs(
        self,
        *,
        tenant: Tenant = None,
        all_tenants: bool = False,
        state: JobState | None = None,
        flow_id: Name | None = None,
    ) -> list[JobSummary]:
        """The jobs that run and wait. With `state="failed"`, those that can be retried."""
        listing = control.list_jobs(self.settings, tenant, all_tenants=all_tenants, state=state, flow_id=flow_id)
        return self._connection.run(listing)

    def cancel(self, job_id: str, *, tenant: Tenant = None) -> bool:
        """Ends a job that waits or runs as `failed`, with `job-cancelled`. False if it had ended already."""
        return self._connection.run(control.cancel(self.settings, job_id, tenant))

    def retry(self, job_id: str, *, tenant: Tenant = None) -> str:
        """Submits a failed job's flow again, and returns the new job's id."""
        return self._connection.run(control.retry(self.settings, job_id, tenant))

    def assemble(
        self,
        flow: Flow,
        *,
        flow_id: Name | None = None,
        revision: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
        tenant: Tenant = None,
    ) -> Outcome:
        """For a caller that runs the graph itself. A hit needs no worker, and makes no job and no event."""
        return self._connection.run(
            look_up_or_assemble(self.settings, self._known_flows, flow, tenant, flow_id, revision, timeout)
        )

    def get(self, flow_hash: str, environment: str | None = None, *, tenant: Tenant = None) -> Outcome | None:
        """The cached outcome, whose TTL this renews. On None, submit the flow again."""
        return self._connection.run(
            entries.read_outcome(self.settings, tenant, flow_hash, environment, stale_too=environment is not None)
        )

    def latest(self, flow_id: Name, *, tenant: Tenant = None) -> Event | None:
        """The event of the flow's highest revision that has ended."""
        return self._connection.run(pointers.latest(self.settings, flow_id, tenant))

    def flows(
        self,
        *,
        tenant: Tenant = None,
        all_tenants: bool = False,
        status: Status | None = None,
        code: str | None = None,
        uses: str | None = None,
        runnable: bool | None = None,
        stale: bool | None = None,
    ) -> Iterator[FlowSummary]:
        """The latest verdict of each flow id that meets all the filters, read a page at a time.

        `uses` is a component type, model, global variable or package, in any case, and may hold `*`.
        """
        inventory = Inventory(self.settings, tenant, all_tenants, Selection(status, code, uses, runnable, stale))
        while (page := self._connection.run(inventory.next_page())) is not None:
            yield from page

    def results(
        self,
        group: str,
        *,
        consumer: str | None = None,
        streams: Collection[Stream] = STREAMS,
        claim_after: float = DEFAULT_CLAIM_AFTER_SECONDS,
        timeout: float | None = None,
    ) -> Iterator[Delivery[None]]:
        """The events of all tenants for a consumer group, each to be acknowledged with `ack()`.

        A new group starts at the oldest event kept. An event that any consumer has left unacknowledged for
        `claim_after` seconds is delivered again, until it becomes a dead letter. The iteration ends after
        `timeout` seconds without an event.
        """
        subscription = Subscription(self.settings, group, consumer, streams, claim_after)

        def acknowledge(message: Message) -> None:
            self._connection.run(subscription.acknowledge(message))

        def extend(message: Message) -> bool:
            return self._connection.run(subscription.extend(message))

        while received := self._connection.run(subscription.receive(timeout)):
            event, message = received
            claim = Claim(partial(extend, message), partial(extend, message), claim_after)
            yield Delivery.of(event, partial(acknowledge, message), claim)
