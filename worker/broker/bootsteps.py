"""Ties our services to the life of a Celery worker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import bootsteps, signals
from celery.concurrency.prefork import TaskPool

from flow_assembler.model.errors import FlowAssemblerError, SettingsError
from worker.broker import memory, pool_process
from worker.broker.services import Services
from worker.exit_status import exit_status

logger = logging.getLogger(__name__)


class ServicesStep(bootsteps.StartStopStep):
    requires = ("celery.worker.components:Pool",)
    _services: Services | None = None

    def create(self, worker: Any) -> None:
        options = worker.app.conf.broker_transport_options
        health = options["health"]
        health.slots = worker.concurrency
        queues = [queue.alias for queue in worker.app.amqp.queues.consume_from.values()]
        with self._exit_on_error():
            if not issubclass(worker.pool_cls, TaskPool):
                raise SettingsError("This worker needs Celery's prefork pool.")
            processes = max(worker.min_concurrency, worker.max_concurrency or 0)
            settings = memory.fit_children(options["settings"], processes, memory.container_limit())
            self._services = services = Services(settings, health, queues)
            services.prepare()
        options["environment"] = services.slot_plan.environment
        pool_process.give_to_pool(worker.app, services.slot_plan)
        handlers = {
            signals.worker_ready: services.announce,
            signals.worker_shutting_down: services.announce_stop,
            # Not in `stop`, which comes before the pool's: running jobs still need the fork server.
            signals.worker_shutdown: services.stop,
        }
        for signal, handler in handlers.items():
            signal.connect(lambda handler=handler, **_: handler(), weak=False)

    def start(self, worker: Any) -> None:
        with self._exit_on_error():
            assert self._services
            self._services.start()

    @contextmanager
    def _exit_on_error(self) -> Iterator[None]:
        try:
            yield
        except FlowAssemblerError as error:
            logger.error("%s", error, extra={"action": "worker_refused", "code": error.code})
            if self._services:
                self._services.stop()
            raise SystemExit(exit_status(error)) from None
