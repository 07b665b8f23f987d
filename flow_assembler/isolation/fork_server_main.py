"""The fork server: it holds lfx, clean and preloaded, and forks a child for whoever connects to it.

A child lives as long as the connection that asked for it. The fork server lives until its standard input closes, so
even a SIGKILL of the worker leaves no process behind.
"""

import gc
import os
import selectors
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

if __name__ == "__main__":
    gc.disable()  # Loading lfx leaves little garbage, and the search for it would take a fifth of the time.

from flow_assembler.isolation import child, collector, temporary_folder
from flow_assembler.isolation.fork_server import FORK, READY
from flow_assembler.runtime.preloading import Preloader
from flow_assembler.runtime.tampering import Baseline
from flow_assembler.settings import Settings


class _Server:
    def __init__(self, listener: socket.socket, folders: Path, settings: Settings, held_back: list[str]) -> None:
        self._listener, self._folders = listener, folders
        self._preloader = Preloader(settings)
        self._child = child.Child(settings, held_back)
        gc.collect()
        gc.enable()
        collector.settle()
        self._baseline = Baseline(self._preloader.shipped)
        self._children: dict[socket.socket, tuple[int, Path]] = {}
        self._selector = selectors.PollSelector()
        self._selector.register(listener, selectors.EVENT_READ)
        self._selector.register(sys.stdin, selectors.EVENT_READ)

    def run(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.fileobj is self._listener:
                    self._accept()
                elif isinstance(key.fileobj, socket.socket):
                    self._end(key.fileobj)
                else:
                    return

    def end_all(self) -> None:
        for connection in list(self._children):
            self._end(connection)

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        connection.settimeout(10)
        with suppress(OSError, ValueError):
            kind, fds, _, _ = socket.recv_fds(connection, 1, 2)
            if kind == FORK:
                self._fork(connection, fds)
                return
            self._precompile(orjson.loads(connection.makefile("rb").read()))
        connection.close()

    def _precompile(self, texts: list[str]) -> None:
        modules_before = len(sys.modules)
        self._preloader.precompile(texts)
        if len(sys.modules) != modules_before:
            collector.settle()
        self._baseline = Baseline(self._preloader.shipped)

    def _fork(self, connection: socket.socket, fds: list[int]) -> None:
        try:
            self._folders.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._folders))
            if (pid := os.fork()) == 0:
                for inherited in (self._listener, connection, *self._children):
                    inherited.close()
                self._child.live(fds[0], fds[1], folder, self._baseline)
        finally:
            for fd in fds:
                os.close(fd)
        self._children[connection] = pid, folder
        self._selector.register(connection, selectors.EVENT_READ)

    def _end(self, connection: socket.socket) -> None:
        pid, folder = self._children.pop(connection)
        self._selector.unregister(connection)
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        self._end_orphans()
        temporary_folder.remove(folder)
        with connection, suppress(OSError):
            connection.sendall(b"%d" % os.waitstatus_to_exitcode(status))

    def _end_orphans(self) -> None:
        """Whatever a component started falls to this process once its parent is dead, even if it left the group."""
        while orphans := _own_children() - {pid for pid, _ in self._children.values()}:
            for pid in orphans:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _own_children() -> set[int]:
    with suppress(OSError):  # Far cheaper than psutil's walk over every process.
        return set(map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()))
    return {process.pid for process in psutil.Process().children()}


def main(address: Path, listener_fd: int) -> None:
    # A service manager signals every process at once, and running jobs are to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    given, held_back = orjson.loads(sys.stdin.buffer.readline())
    folders = address.with_name("tmp").resolve()
    temporary_folder.remove(folders)  # Those of a fork server that was killed.
    child.prctl(child.PR_SET_CHILD_SUBREAPER, 1)
    server = _Server(socket.socket(fileno=listener_fd), folders, Settings.model_validate(given), held_back)
    with suppress(BrokenPipeError):  # The owner is gone already.
        os.write(1, READY)
    for stream in (1, 2):  # Nobody reads them from here on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        server.run()
    finally:
        server.end_all()
    shutil.rmtree(address.parent, ignore_errors=True)
    os._exit(0)  # Finalizing lfx takes a second, and there is nothing to save.


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
