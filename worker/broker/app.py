"""The Celery app."""

import logging
from urllib.parse import quote

from celery import Celery, signals
from kombu import Queue

import tasks.task  # noqa: F401  Registers the task.
from flow_assembler.isolation.child_handle import LONGEST_START_SECONDS
from flow_assembler.settings import env_name, load_settings
from flow_assembler.store.keys import queue_key
from flow_assembler.store.redis import address
from worker.broker.bootsteps import ServicesStep
from worker.broker.spare import SpareStep
from worker.monitoring import logs
from worker.monitoring.health import Health

logger = logging.getLogger(__name__)

logs.configure("WARNING")  # Reading the settings may warn.
settings = load_settings()
health = Health(settings.stall_seconds)

# The transport connects by our settings. Celery only prints this URL, so it holds no password.
_shown_url = "redis://" + quote(address.describe(settings), safe="")

app = Celery("flow-assembler", backend="disabled", set_as_current=False)
app.conf.update(
    broker_read_url=_shown_url,
    broker_write_url=_shown_url,
    broker_transport="worker.broker.transport:Transport",
    # A poll of the queues that is overdue by `health_check_interval` seconds is given up, with its connection.
    broker_transport_options={"settings": settings, "health": health, "health_check_interval": 2},
    broker_channel_error_retry=True,  # A failover shows as an error reply, such as READONLY.
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    accept_content=["json"],
    # Declaring a queue writes a key, which a full Redis would refuse.
    task_queues=[Queue(queue_key(settings.prefix, name), alias=name, no_declare=True) for name in settings.queues],
    task_default_queue=queue_key(settings.prefix, settings.queues[0]),
    task_create_missing_queues=False,
    # For a pool process that hangs outside component code. A flow may be constructed three times in one job.
    task_time_limit=3 * settings.job_timeout_seconds + 2 * LONGEST_START_SECONDS,
    worker_consumer="worker.broker.consumer:EagerConsumer",
    worker_concurrency=settings.concurrency,
    worker_disable_prefetch=True,
    worker_prefetch_multiplier=1,
    # With it on, Celery 5.7.0 exits if Redis restarts during a job. This costs `celery inspect`.
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_prefetch_count_reduction=False,
    worker_proc_alive_timeout=60,
    worker_lost_wait=1,
)
app.steps["worker"].update({ServicesStep, SpareStep})


def _configure_logging(**_: object) -> None:
    logs.configure(settings.log_level)


def _warn_of_private_redis(**_: object) -> None:
    if not settings.redis_url:
        logger.warning(
            "%s is not set, so this worker uses the private Redis in %s, and gets no job from Langflow or from another "
            "machine. Set the variable, or name the file that does with --env-file.",
            env_name("redis_url"),
            address.private_folder(settings),
            extra={"action": "private_redis"},
        )


signals.celeryd_init.connect(_configure_logging)  # Early, for the warnings of start-up.
signals.celeryd_init.connect(_warn_of_private_redis)
signals.setup_logging.connect(_configure_logging)
