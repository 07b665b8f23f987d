"""Submits many flows, a few at a time, and gives their outcomes in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress

from flow_assembler.client.lookup import outcome_of
from flow_assembler.client.warmup import Order
from flow_assembler.model.errors import FlowError, NoWorkerError, RedisFullError, WaitTimeoutError
from flow_assembler.model.outcomes import Event, Outcome, Reason
from flow_assembler.settings import MIB, Settings
from flow_assembler.store import status
from flow_assembler.store.jobs import producing
from flow_assembler.store.redis import address
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.redis.operations import Deadline
from worker.cli.connection import connected
from worker.cli.output import terminal
from worker.local.temporary_worker import TemporaryWorker

# Enough to keep many workers busy, and little enough to leave Redis's memory to others.
_MOST_JOBS = 64
_MOST_BYTES = 64 * MIB
_PATIENCE_SECONDS = 10


@contextmanager
def dispatcher(settings: Settings) -> Iterator["Dispatcher"]:
    temporary = nullcontext() if settings.redis_url else closing(TemporaryWorker(settings, terminal.tell))
    with connected(settings) as connection, temporary as own_worker:
        yield Dispatcher(connection, own_worker)


class Dispatcher:
    def __init__(self, connection: Connection, own_worker: TemporaryWorker | None) -> None:
        self.connection, self._settings, self._own_worker = connection, connection.settings, own_worker
        if own_worker:
            # At once, since a starting worker decides which environment's entries count as cached.
            own_worker.start_unless(lambda: self._is_served("save"))

    def outcomes(self, orders: Iterable[Order], reason: Reason) -> Iterator[tuple[Order, Outcome]]:
        waiting: deque[tuple[Order, str | Outcome]] = deque()

        def oldest() -> tuple[Order, Outcome]:
            order, job = waiting.popleft()
            return order, job if isinstance(job, Outcome) else self._outcome(order, job, reason)

        for order in orders:
            while True:
                try:
                    waiting.append((order, self._submit(order, reason)))
                    break
                except RedisFullError:
                    if not waiting:
                        raise
                    yield oldest()  # Our own jobs may be what fills it.
            while waiting and (isinstance(waiting[0][1], Outcome) or _is_full([each for each, _ in waiting])):
                yield oldest()
        while waiting:
            yield oldest()

    def _submit(self, order: Order, reason: Reason) -> str | Outcome:
        """A job's id, or the outcome if no job is needed."""
        file, tenant, flow_id, revision, cached = order
        if file.fault:
            return Outcome.from_diagnostics([file.fault])
        try:
            job = producing.submit(self._settings, file.data, tenant, flow_id=flow_id, revision=revision, reason=reason)
            return cached or self.connection.run(job)
        except FlowError as error:
            return Outcome.from_diagnostics([error.diagnostic])

    def _outcome(self, order: Order, job_id: str, reason: Reason) -> Outcome:
        event = self._wait(order, job_id, "large" if producing.is_large(order.file.data, self._settings) else reason)
        return self.connection.run(outcome_of(self._settings, event)) or event.to_outcome()

    def _wait(self, order: Order, job_id: str, queue: str) -> Event:
        """For as long as a worker serves the job's queue."""
        patience = Deadline(_PATIENCE_SECONDS)
        while True:
            with suppress(WaitTimeoutError):
                waiting = producing.wait(self._settings, job_id, order.tenant, timeout=1)
                return self.connection.run(waiting, patience=_PATIENCE_SECONDS)
            if self._own_worker:
                self._own_worker.start_unless(lambda: self._is_served(queue))
            if self._is_served(queue):
                patience = Deadline(_PATIENCE_SECONDS)
            elif patience.has_passed:
                raise NoWorkerError(
                    f"No worker serves the {queue} queue of Redis at {address.describe(self._settings)}. "
                    "Start `flow-assembler worker`; the jobs submitted so far wait for it."
                )

    def _is_served(self, queue: str) -> bool:
        return any(
            queue in worker.queues for worker in self.connection.run(status.read_activity(self._settings)).workers
        )


def _is_full(orders: list[Order]) -> bool:
    return len(orders) >= _MOST_JOBS or sum(len(order.file.data) for order in orders) >= _MOST_BYTES
