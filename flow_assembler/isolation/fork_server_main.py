"""The fork server: it holds lfx, clean and preloaded, and forks a child for whoever connects to it.

A child lives as long as the connection that asked for it. The fork server lives until its standard input closes, so
even a SIGKILL of the worker leaves no process behind.

It never compiles or imports at a flow's wish, since every slot would wait for that. It forks a successor to do so, and
serves on. A successor that gets through takes over the listening socket. Its predecessor stays for as long as it has
children, and the first one for good, since that is the process that the worker knows. If all of a server's successors
die, it listens again.
"""

import gc
import os
import selectors
import shutil
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import orjson

if __name__ == "__main__":
    gc.disable()  # Loading lfx leaves little garbage, and the search for it would take a fifth of the time.

from flow_assembler.isolation import child, collector
from flow_assembler.isolation.children import Children
from flow_assembler.isolation.clock import AwakeClock
from flow_assembler.isolation.fork_server import FORK, READY, Preload, ask_to_preload
from flow_assembler.isolation.process_state import ProcessState
from flow_assembler.runtime.construction.preloading import Preloader
from flow_assembler.runtime.construction.tampering import Baseline
from flow_assembler.settings import Settings, env_name

_LONGEST_PRECOMPILE_SECONDS = 120
_LONGEST_STOP_SECONDS = 3
_UPKEEP_SECONDS = 0.5
_MOST_WAITING = 256


class _Trial(NamedTuple):
    """A successor that is not through yet."""

    pid: int
    wish: Preload
    clock: AwakeClock


class _Server:
    def __init__(self, address: Path, listener: socket.socket, orders: bytes) -> None:
        given, held_back, for_many_flows = orjson.loads(orders)
        self._address, self._listener, settings = address, listener, Settings.model_validate(given)
        listener.setblocking(False)  # For a moment, a successor listens too.
        self._preloader = Preloader(settings, for_many_flows=for_many_flows)
        self._child = child.Child(settings, held_back, self._preloader.shipped)
        if fault := self._child.try_confinement():
            sys.exit(f"Component code cannot be confined. {fault} {env_name('sandbox')}=off runs it unconfined.")
        # Each link is held by all later successors too, so it closes when the last of them has gone.
        self._predecessors: list[socket.socket] = []
        self._begin()
        gc.enable()
        self._watch(sys.stdin, self._stop)
        self._children.clear_up_after_the_dead()

    def _begin(self) -> None:
        child.prctl(child.PR_SET_CHILD_SUBREAPER, 1)
        gc.collect()
        collector.settle()
        self._baseline = Baseline()
        self._children = Children(self._address.with_name("tmp").resolve())
        self._successor: socket.socket | None = None
        self._trial: _Trial | None = None
        self._waiting: deque[Preload] = deque(maxlen=_MOST_WAITING)
        self._selector = selectors.PollSelector()
        self._watch(self._listener, self._accept)

    def _watch(self, readable: Any, handle: Callable[[], None]) -> None:
        self._selector.register(readable, selectors.EVENT_READ, handle)

    def run(self) -> NoReturn:
        try:
            while not (self._is_replaced and self._predecessors and not self._children):
                if self._waiting and not self._successor:
                    self._fork_successor(self._waiting.popleft())
                    continue
                ready = self._selector.select(_UPKEEP_SECONDS)
                # The listener comes last: its turn may be over by then, and ending a child makes room for the next.
                if ready:
                    min(ready, key=lambda each: each[0].fileobj is self._listener)[0].data()
                else:  # A killed server's link closes before the process is gone, so one look is not enough.
                    self._children.clear_up_after_the_dead()
                if self._trial and self._trial.clock.now() > _LONGEST_PRECOMPILE_SECONDS:
                    self._kill_trial()
        except BaseException:
            self._stop()
        os._exit(0)

    @property
    def _is_replaced(self) -> bool:
        return self._successor is not None and self._trial is None

    def _stop(self) -> NoReturn:
        try:
            self._kill_trial()
            for connection in self._children:
                self._children.end(connection)
            if not self._predecessors:
                if self._successor:
                    with suppress(OSError):
                        self._successor.shutdown(socket.SHUT_WR)
                        self._successor.settimeout(_LONGEST_STOP_SECONDS)
                        self._successor.makefile("rb").read()
                shutil.rmtree(self._address.parent, ignore_errors=True)
                os.killpg(os.getpid(), signal.SIGKILL)  # With whatever an import has started.
        finally:
            os._exit(0)  # Finalizing lfx takes a second, and there is nothing to save.

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except BlockingIOError:
            return
        connection.settimeout(10)
        with suppress(OSError, ValueError):
            kind, fds, _, _ = socket.recv_fds(connection, 1, 2)
            if kind == FORK:
                self._fork(connection, fds)
                return
            self._waiting.append(Preload(*orjson.loads(connection.makefile("rb").read())))
        connection.close()

    def _fork(self, connection: socket.socket, fds: list[int]) -> None:
        def live(folder: Path) -> NoReturn:
            for inherited in (self._listener, connection, *self._children, *self._predecessors, self._successor):
                if inherited:
                    inherited.close()
            self._child.live(fds[0], fds[1], folder, self._baseline)

        try:
            self._children.fork(connection, live)
        finally:
            for fd in fds:
                os.close(fd)
        self._watch(connection, partial(self._end, connection))

    def _end(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        self._children.end(connection)

    def _fork_successor(self, wish: Preload) -> None:
        ours, theirs = socket.socketpair()
        with suppress(OSError):  # With no room for a process, each child compiles for itself.
            if (pid := os.fork()) == 0:
                ours.close()
                self._take_over(theirs, wish)
                return
            self._successor, self._trial = ours, _Trial(pid, wish, AwakeClock())
            self._watch(ours, partial(self._hear_from_successor, ours))
        theirs.close()

    def _take_over(self, predecessor: socket.socket, wish: Preload) -> None:
        """In the successor. It gives up if an import has left behind what every child would inherit."""
        try:
            child.prctl(child.PR_SET_PDEATHSIG, signal.SIGKILL)
            for connection in self._children:
                connection.close()
            before = ProcessState.now()
            self._preloader.precompile(wish.texts)
            self._preloader.import_modules(wish.modules)
            if ProcessState.now()._replace(import_path=before.import_path) != before:
                os._exit(0)
            child.prctl(child.PR_SET_PDEATHSIG, 0)
            self._predecessors.append(predecessor)
            self._begin()
            first, *later = self._predecessors
            self._watch(first, self._stop)
            for link in later:
                self._watch(link, partial(self._forget, link))
            predecessor.sendall(b"\n")
        except BaseException:
            os._exit(1)

    def _forget(self, predecessor: socket.socket) -> None:
        self._selector.unregister(predecessor)
        self._predecessors.remove(predecessor)
        predecessor.close()

    def _hear_from_successor(self, link: socket.socket) -> None:
        trial, self._trial = self._trial, None
        if link.recv(1):
            self._selector.unregister(self._listener)
            while self._waiting:
                ask_to_preload(self._address, self._waiting.popleft())
            return
        self._selector.unregister(link)
        link.close()
        self._successor = None
        if not trial:
            self._watch(self._listener, self._accept)
        elif len(parts := _parts_of(trial.wish)) > 1:  # The others are not to suffer for one.
            self._waiting.extend(parts)
        self._children.clear_up_after_the_dead()

    def _kill_trial(self) -> None:
        """Its link is shut too, since a fork that an import made would hold that open."""
        if self._trial and self._successor:
            with suppress(OSError):
                self._successor.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                os.kill(self._trial.pid, signal.SIGKILL)


def _parts_of(wish: Preload) -> list[Preload]:
    packages = dict.fromkeys(module.partition(".")[0] for module in wish.modules)
    by_package = ([each for each in wish.modules if each.partition(".")[0] == package] for package in packages)
    return [*(Preload([text], []) for text in wish.texts), *(Preload([], modules) for modules in by_package)]


def main(address: Path, listener_fd: int) -> None:
    # A service manager signals every process at once, and running jobs are to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.environ["USER_AGENT"] = "langflow"  # An import of lfx's sets it, for which a successor would give up.
    server = _Server(address, socket.socket(fileno=listener_fd), sys.stdin.buffer.readline())
    with suppress(BrokenPipeError):  # The owner is gone already.
        os.write(1, READY)
    for stream in (1, 2):  # Nobody reads them from here on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    server.run()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
