"""All that the worker's main process runs beside Celery's consumer, in the order it starts."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from celery.worker import state

from flow_assembler.catalog.components import load_catalog
from flow_assembler.catalog.environment import environment_id
from flow_assembler.catalog.kernel import lack_of_sandbox, protection_for
from flow_assembler.isolation.fork_server import ForkServer
from flow_assembler.model.errors import ChildUnavailableError, RedisRefusedError
from flow_assembler.settings import Settings
from flow_assembler.store.redis import address
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.workers import Worker
from flow_assembler.version import __version__
from worker.broker.pool_process import SlotPlan
from worker.broker.upkeep import Upkeep
from worker.exit_status import exit_status
from worker.local.private_redis import private_redis
from worker.monitoring import probes
from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics

logger = logging.getLogger(__name__)

_FORK_SERVER_CHECK_SECONDS = 0.5


class Services:
    def __init__(self, settings: Settings, health: Health, queues: list[str]) -> None:
        self._settings, self._health = settings, health
        self._started_at = time.monotonic()
        self._worker = Worker(
            name=f"{socket.gethostname()}:{os.getpid()}",
            version=__version__,
            environment=environment_id(settings),
            queues=queues,
            concurrency=health.slots,
            is_ready=False,
            runs_custom_code_unconfined=settings.allow_custom_components and settings.sandbox == "off",
            makes_dry_runs=protection_for(settings) == "sandbox",
        )
        connection = Connection(settings, patience=0)
        self._fork_server = ForkServer(settings)
        # The fork server removes its folder, even if this process is killed.
        metrics_folder = self._fork_server.address.with_name("metrics")
        self._metrics = Metrics(connection, health, metrics_folder)
        self.slot_plan = SlotPlan(
            settings, self._worker.environment, self._fork_server.address, metrics_folder, health, self._worker.name
        )
        self._upkeep = Upkeep(connection, self._worker, health, self._metrics)
        self._loops: list[Callable[[], None]] = [self._upkeep.run_for_ever]
        self._stack = ExitStack()
        self._fork_server_lock = threading.Lock()

    def prepare(self) -> None:
        """Before the pool is forked, so no thread is started here."""
        settings = self._settings
        self._stack.callback(self._stop_fork_server)
        if settings.http_port:
            server = probes.listen(settings.http_host, settings.http_port, self._health, self._metrics.registry)
            self._loops.append(server.serve_forever)
        self._fork_server.start()
        if lack := lack_of_sandbox(settings):
            logger.warning("%s", lack, extra={"action": "sandbox_unavailable"})
        if not settings.redis_url:
            self._stack.enter_context(private_redis(settings))
        # A Redis that is down may yet come up. A wrong password will stay wrong.
        if isinstance(fault := self._upkeep.run_once(), RedisRefusedError):
            raise fault
        self._stack.callback(self._upkeep.stop)
        load_catalog(settings).is_shipped("")  # Reads lfx's index once, for all pool processes.
        # A forked pool process must not keep the fork server alive.
        os.register_at_fork(after_in_child=self._fork_server.let_go)

    def start(self) -> None:
        """Returns when jobs may be taken. Without precompiling, that is at once: hits need no child."""
        for loop in self._loops:
            threading.Thread(target=loop, daemon=True).start()
        if self._settings.precompile or self._settings.preload_modules:
            self._fork_server.ensure_ready()
        threading.Thread(target=self._keep_fork_server, daemon=True).start()

    def announce(self) -> None:
        context = self._worker.model_dump(exclude={"name", "is_ready"})
        context |= {"action": "worker_ready", "worker": self._worker.name, "redis": address.describe(self._settings)}
        context["child_memory_bytes"] = self._settings.child_memory_bytes
        logger.info("Ready after %.1f s.", time.monotonic() - self._started_at, extra=context)

    def announce_stop(self) -> None:
        self._health.is_stopping = True
        logger.info("Stopping once the running jobs have ended.", extra={"action": "worker_stopping"})

    def stop(self) -> None:
        self._stack.close()

    def _keep_fork_server(self) -> None:
        try:
            self._fork_server.ensure_ready()
        except ChildUnavailableError as error:  # One that has never started would fail every job.
            with self._fork_server_lock:
                logger.error("%s", error, extra={"action": "worker_refused", "code": error.code})
                state.should_stop = exit_status(error)
            return
        while True:
            try:
                self._fork_server.ensure_ready()
                self._health.has_fork_server = True
                while self._fork_server.is_alive:
                    time.sleep(_FORK_SERVER_CHECK_SECONDS)
                fault = "The process for component code has died."
            except ChildUnavailableError as error:
                fault = str(error)
                time.sleep(_FORK_SERVER_CHECK_SECONDS)
            self._health.has_fork_server = False
            with self._fork_server_lock:
                logger.error("%s Starting it again.", fault, extra={"action": "fork_server_restart"})
                self._metrics.child_replaced("fork_server")
                self._fork_server.start()

    def _stop_fork_server(self) -> None:
        self._fork_server_lock.acquire()  # Never released: it is not to be started again.
        self._fork_server.stop()
