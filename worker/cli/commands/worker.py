"""`worker`: hands over to Celery."""

import os
import signal
import threading
from collections.abc import Mapping

from flow_assembler.settings import env_name


def serve(flags: Mapping[str, object], *, until_input_ends: bool) -> None:
    # The app reads its settings on import, as it must for `celery -A worker`.
    os.environ.update({env_name(name): str(value) for name, value in flags.items() if value is not None})
    from worker.broker.app import app

    if until_input_ends:
        threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    app.worker_main(["--quiet", "worker"])


def _stop_when_input_ends() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
