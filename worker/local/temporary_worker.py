"""A worker for the private Redis that lives no longer than the command that needs it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable

from flow_assembler.model.errors import NoWorkerError
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.redis.address import private_folder
from flow_assembler.store.redis.operations import Deadline
from worker import env_files

_START_SECONDS = 60
_STOP_SECONDS = 5


class TemporaryWorker:
    def __init__(self, settings: Settings, tell: Callable[[str], None]) -> None:
        self._folder, self._tell = private_folder(settings), tell
        self._process: subprocess.Popen[bytes] | None = None

    def start_unless(self, is_served: Callable[[], bool]) -> None:
        """Returns once some worker has shown itself."""
        if self._process is None:
            if is_served():
                return
            self._process = self._start()
        deadline = Deadline(_START_SECONDS)
        while not is_served():
            if self._process.poll() is not None or deadline.has_passed:
                raise NoWorkerError(f"The worker has stopped. See {self._folder / 'worker.log'}.")
            time.sleep(0.05)

    def close(self) -> None:
        if self._process:
            try:
                self._process.communicate(timeout=_STOP_SECONDS)  # Ends its input.
            except subprocess.TimeoutExpired:
                self._process.kill()  # Its jobs go to the next worker.
                self._process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        self._tell(f"Using the private Redis in {self._folder}, with a worker for this command.")
        changed = {env_name("precompile"): "false", env_name("http_port"): "", env_name("queues"): ""}
        changed[env_files.DISABLED] = "1"  # The command has taken from `.env` what it may.
        with (self._folder / "worker.log").open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "flow_assembler", "worker", "--until-input-ends"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | changed,
                start_new_session=True,  # Ctrl-C is for the command, which then stops this in good order.
            )
