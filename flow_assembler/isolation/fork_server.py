"""Starts and stops the fork server, from which children are forked. See `fork_server_main`."""

import os
import shutil
import site
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from flow_assembler.catalog import child_variables
from flow_assembler.catalog.kernel import protection_for, require_sandbox
from flow_assembler.model.base import to_json
from flow_assembler.model.errors import ChildUnavailableError
from flow_assembler.settings import Settings

FORK, PRELOAD = b"F", b"L"
EDIT = b"E"  # Asks a child for a node.
READY = b"\0ready\n"
RESTART_SECONDS = 5
SPOILT = b"!"  # Starts the replies of a child that is no longer as it was born.

_LONGEST_TEMPORARY_FOLDER = 60  # A socket's path may have about 100 bytes.
_CHILD_SETTINGS = {
    *("storage_root", "child_memory_bytes", "child_disk_bytes", "precompile", "preload_modules"),
    *("sandbox", "sandbox_readable", "components_path", "allow_components_paths_override"),
}
# Idle thread pools would count against the child's memory, and do not survive a fork.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# macOS would abort a child in which a library first uses one of the system's frameworks, as in looking up a proxy.
_MAY_FORK = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"} if sys.platform == "darwin" else {}


class ForkServer:
    def __init__(self, settings: Settings) -> None:
        is_confined = protection_for(settings) == "sandbox"
        self._settings = settings.model_copy(update={"sandbox": "on" if is_confined else "off"})
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready, self._last_words = False, ""
        folder = None if len(tempfile.gettempdirb()) <= _LONGEST_TEMPORARY_FOLDER else "/tmp"
        self.address = Path(tempfile.mkdtemp(prefix="flow-assembler-", dir=folder)) / "socket"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def was_started(self) -> bool:
        return self._is_ready or self._process is not None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, *, for_many_flows: bool = False) -> None:
        """Returns at once. Whoever connects is served as soon as lfx is loaded."""
        self._is_ready = False
        environment = child_variables.for_children(self._settings) | _ONE_THREAD | _MAY_FORK
        if self._settings.sandbox == "on":
            require_sandbox(self._settings)
            environment["HOME"] = str(self.address.with_name("home"))  # In the real one, lfx finds Langflow's key.
            environment["PYTHONUSERBASE"] = site.getuserbase()  # Or `pip install --user`'s packages would move too.
        held_back = sorted(name for name in os.environ.keys() - {*environment, "TMPDIR"} if name.isprintable())
        self.address.parent.mkdir(mode=0o700, exist_ok=True)
        self.address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.address))
            listener.listen(128)
            module = f"{__package__}.fork_server_main"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, self.address, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[listener.fileno()],
                env=environment,
                start_new_session=True,  # A signal to the worker's group must not stop it from clearing up.
                bufsize=0,
            )
        assert self._process.stdin
        settings = self._settings.model_dump(mode="json", include=_CHILD_SETTINGS)
        self._process.stdin.write(to_json([settings, held_back, for_many_flows or self._settings.precompile]) + b"\n")

    def ensure_ready(self) -> None:
        if not self.was_started:
            self.start()
        if self._is_ready:
            return
        assert self._process and self._process.stdout
        for line in self._process.stdout:
            if line.endswith(READY):
                self._is_ready = True
                self._process.stdout.close()
                return
            self._last_words = line.decode(errors="replace").strip() or self._last_words
        raise ChildUnavailableError(f"The process for component code did not start: {self._last_words}")

    def let_go(self) -> None:
        """For a forked copy of the owner, which must not keep the fork server alive."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None

    def stop(self) -> None:
        if process := self._process:
            self.let_go()
            try:
                process.wait(5 if self._is_ready else 0)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        shutil.rmtree(self.address.parent, ignore_errors=True)


class Preload(NamedTuple):
    texts: list[str]  # Components' sources.
    modules: list[str]  # What children have imported.


def ask_to_preload(address: Path, wish: Preload) -> None:
    """Does not wait for it. If the request is lost, each child does the work for itself."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        connection.connect(str(address))
        connection.sendall(PRELOAD + to_json(list(wish)))
