"""A fork server's children: how each begins, and how it ends with all that it started and wrote."""

import os
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from flow_assembler.isolation import temporary_folder


class Children:
    """Each is known by the connection that asked for it."""

    def __init__(self, folders: Path) -> None:
        self._folders = folders
        self._living: dict[socket.socket, tuple[int, Path]] = {}

    def __iter__(self) -> Iterator[socket.socket]:
        return iter(list(self._living))

    def __len__(self) -> int:
        return len(self._living)

    def fork(self, connection: socket.socket, live: Callable[[Path], NoReturn]) -> None:
        self._folders.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=self._folders))
        try:
            pid = os.fork()
        except OSError:
            folder.rmdir()
            raise
        if pid == 0:
            live(folder)
        self._living[connection] = pid, folder

    def end(self, connection: socket.socket) -> None:
        pid, folder = self._living.pop(connection)
        for kill in (os.kill, os.killpg):
            with suppress(OSError):
                kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        self.end_orphans()
        temporary_folder.remove(folder)
        with connection, suppress(OSError):
            connection.sendall(b"%d" % os.waitstatus_to_exitcode(status))

    def end_orphans(self) -> None:
        """Whatever a component started falls to this process once its parent is dead, even if it left the group."""
        known = {pid for pid, _ in self._living.values()}
        while others := {process.pid for process in psutil.Process().children()} - known:
            for pid in others:
                with suppress(OSError):
                    if _is_fork_server(pid):
                        known.add(pid)
                        os.waitpid(pid, os.WNOHANG)
                    else:
                        os.kill(pid, signal.SIGKILL)
                        os.waitpid(pid, 0)

    def clear_up_after_the_dead(self) -> None:
        """A fork server that was killed has left its children's folders."""
        self.end_orphans()
        for folder in self._folders.glob("*-*"):
            if (owner := folder.name.partition("-")[0]).isdecimal() and not psutil.pid_exists(int(owner)):
                temporary_folder.remove(folder)


def _is_fork_server(pid: int) -> bool:
    """Each child leaves the fork servers' session, and nothing can join a session."""
    with suppress(ProcessLookupError):  # macOS tells nothing of a process that has ended.
        return os.getsid(pid) == os.getsid(0)
    return True
