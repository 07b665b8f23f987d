"""A local process with the few methods that pytest-celery calls on a container."""

import os
import secrets
import shutil
import signal as signals
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness import preloaded
from tests.harness.preloaded.forks import LIBRARIES, Fork, can_fork, fork_of

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]
PROGRAM = BIN / "flow-assembler"
LIGHT_WORKER = ROOT / "tests/harness/light_worker.py"
_CACHES = tempfile.TemporaryDirectory(prefix="verdicts-")
_FORKED = {str(PROGRAM), str(LIGHT_WORKER)}


def eventually(condition, timeout=60, interval=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(interval)
    return value


def free_port():
    """One below those that the kernel hands out, which another test's connection could take before it is bound."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 11_000 + secrets.randbelow(21_000))) as server:
            return server.getsockname()[1]


def environment(**settings):
    """This process's variables, less any that would point a child at someone's own Redis or Langflow."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
    settings = {"verdict_cache_dir": Path(_CACHES.name, secrets.token_hex(8))} | settings  # Each starts with none.
    ours = {f"FLOW_ASSEMBLER_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "true"} | ours


_FOREIGN = ("FLOW_ASSEMBLER_", "LANGFLOW_", "CELERY_", "FORCE_COLOR")


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _family(pid):
    own = psutil.Process(pid)
    family = [own, *own.children(recursive=True)]
    for fork in filter(None, [fork_of(preloaded.home(), each.pid) for each in family]):
        with suppress(psutil.NoSuchProcess):
            family += _family(fork)
    return family


class LocalProcess:
    def __init__(self, command, folder, env=None, name="process"):
        self.command, self.folder, self.env, self.name = command, Path(folder), env or environment(), name
        self.folder.mkdir(parents=True, exist_ok=True)
        self._log = self.folder / f"{name}.log"
        self._log.write_bytes(b"")
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.teardown()
            raise

    def __exit__(self, *_):
        self.teardown()

    @property
    def status(self):
        return "running" if self.process and self.process.poll() is None else "exited"

    def launch(self):
        self._logged_before = len(self.logs())
        with self._log.open("ab") as log, Path(os.devnull).open("rb") as nothing:
            self.process = self._spawn(list(map(str, self.command)), nothing, log)
        return self

    def _spawn(self, command, stdin, log):
        program = shutil.which(command[0], path=self.env["PATH"])
        arguments = command[1:] if program == sys.executable else [program, *command[1:]]
        if _FORKED & set(arguments[:2]) and can_fork(home := preloaded.home(), LIBRARIES, self.env):
            files = dict(enumerate(each.fileno() for each in (stdin, log, log)))
            return Fork(home / LIBRARIES, arguments, self.folder, self.env, files)
        return subprocess.Popen(
            command, cwd=self.folder, env=self.env, stdin=stdin, stdout=log, stderr=log, start_new_session=True
        )

    def start(self):
        self.launch()
        eventually(lambda: self.ready() or self.status != "running", 240, 0.02)
        assert self.ready(), self.logs()[-4000:]
        return self

    def ready(self):
        return True

    def logs(self):
        return self._log.read_text(errors="replace")

    def logs_since_launch(self):
        return self.logs()[self._logged_before :]

    def family(self):
        """The process and all its descendants, with the forks that they handed their programs to."""
        return _family(self.process.pid)

    def kill(self, signal="SIGKILL"):
        """Signals the main process alone."""
        self.process.send_signal(signals.Signals[signal])
        if signal == "SIGKILL":
            self.process.wait()

    def restart(self, timeout=60):
        self.teardown(timeout)
        self.start()

    def reload(self):
        """`status` is always current."""

    def teardown(self, timeout=30):
        if self.status == "running":
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(timeout)
            self.kill()
