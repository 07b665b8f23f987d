"""Notes what component code tries to reach beyond its child. Code may hide a refusal, so its errors do not tell."""

import os
import socket
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from flow_assembler.runtime.loading.compiler import FILENAME

Kind = Literal["variable", "connection", "read", "write", "program", "signal"]

# Python's audit events.
EVENTS: dict[str, Kind] = {
    **dict.fromkeys(["socket.__new__", "socket.getaddrinfo", "socket.getnameinfo"], "connection"),
    **dict.fromkeys(["socket.gethostbyname", "socket.gethostbyaddr"], "connection"),
    **dict.fromkeys(["open", "os.listdir", "os.scandir"], "read"),
    **dict.fromkeys(["os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "sqlite3.connect"], "write"),
    **dict.fromkeys(["subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"], "program"),
    **dict.fromkeys(["os.kill", "os.killpg"], "signal"),
}
_MOST = 100


class Attempt(NamedTuple):
    kind: Kind
    target: str = ""


class Attempts:
    """Only those that the child is denied, or may be: what a program that it starts is denied cannot be seen."""

    def __init__(self, held_back: Sequence[str], readable: Sequence[Path], folder: Path) -> None:
        """`readable` is empty if the child is not confined. It may write in `folder`."""
        self.held_back = frozenset(held_back)
        self._readable = [f"{path}/".replace("//", "/") for path in readable]
        self._writable = (f"{folder}/", f"{os.devnull}/")
        self.made: list[Attempt] = []
        self._is_importing = False

    def watch(self) -> None:
        """For the rest of the child's life."""
        held_back, note = self.held_back, self._note

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if name in held_back:
                    note(Attempt("variable", name))
                value: str = super().__getitem__(name)
                return value

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in EVENTS and (attempt := self.denied(event, arguments)):
                note(attempt)

        os.environ.__class__ = Watched
        if self._readable:
            sys.addaudithook(audit)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """An import that succeeds does not count: libraries try many things that they do not need."""
        known, self._is_importing = len(self.made), True
        try:
            yield
            del self.made[known:]
        finally:
            self._is_importing = False

    def _may_read(self, path: str) -> bool:
        return f"{os.path.realpath(path)}/".startswith((*self._writable, f"/proc/{os.getpid()}/", *self._readable))

    def _note(self, attempt: Attempt) -> None:
        frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        if len(self.made) < _MOST and (self._is_importing or FILENAME in frames):
            self.made.append(attempt)

    def denied(self, event: str, arguments: tuple[Any, ...]) -> Attempt | None:
        match event, arguments:
            case "socket.__new__", (_, socket.AF_UNIX, *_):
                return None  # It may be one of a pair, as asyncio makes them.
            case "socket.getaddrinfo", (str(host), port, *_):
                return Attempt("connection", f"{host}:{port}" if port else host)
            case "os.kill", (pid, _) if pid == os.getpid():
                return None
            case "open", (path, _, int(flags)) if flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
                return self._denied_file("write", path)
            case _, (path, *_) if EVENTS[event] in ("read", "write"):
                return self._denied_file(EVENTS[event], path)
        return Attempt(EVENTS[event])

    def _denied_file(self, kind: Kind, given: object) -> Attempt | None:
        if not isinstance(given, str | bytes | os.PathLike) or "\0" in (path := os.fsdecode(given)):
            return None
        if kind == "read":
            is_denied = not self._may_read(path) and os.access(path, os.F_OK)
        else:
            is_denied = not f"{os.path.realpath(path)}/".startswith(self._writable)
        return Attempt(kind, os.path.abspath(path)) if is_denied else None  # noqa: PTH100
