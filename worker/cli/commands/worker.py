"""`worker`: hands over to Celery."""

import os
import signal
import threading
from typing import Annotated

from typer import Option

from flow_assembler.settings import env_name
from worker.cli.options import RedisUrl


def worker(
    redis_url: RedisUrl = None,
    concurrency: Annotated[int | None, Option("--concurrency", "-c", help="Jobs to run at once. Default: 2.")] = None,
    queues: Annotated[str | None, Option("--queues", "-Q", help="Default: run,save,warmup,large.")] = None,
    http_port: Annotated[int | None, Option(help="Serve /metrics, /livez and /readyz on this port.")] = None,
    until_input_ends: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Take jobs from Redis until stopped."""
    flags = {"redis_url": redis_url, "concurrency": concurrency, "queues": queues, "http_port": http_port}
    # The app reads its settings on import, as it must for `celery -A worker`.
    os.environ.update({env_name(name): str(value) for name, value in flags.items() if value is not None})
    from celery.signals import worker_init

    from worker.celery import app

    if until_input_ends:
        threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    started = []
    worker_init.connect(lambda sender, **_: started.append(sender), weak=False)
    app.worker_main(["--quiet", "worker"])  # It drops the exit status.
    raise SystemExit(started[0].exitcode if started else 1)


def _stop_when_input_ends() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
