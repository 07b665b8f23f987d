"""What all code in a process shares, besides its modules. It is read after each vertex, in microseconds."""

import _thread
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

# As bytes, since decoding them would take longer than all the other probes.
_VARIABLES: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]


def _working_folder() -> str | None:
    with suppress(OSError):
        return os.getcwd()  # noqa: PTH109
    return None


def _has_processes() -> bool:
    """A child is a subreaper on Linux, so even a daemon that it starts stays its own."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


class ProcessState(NamedTuple):
    variables: dict[bytes, bytes]
    folder: str | None
    threads: int
    has_processes: bool
    has_timer: bool
    import_path: tuple[Any, ...]
    streams: tuple[Any, ...]
    limits: tuple[Any, ...]

    @classmethod
    def now(cls) -> "ProcessState":
        return cls(
            _VARIABLES.copy(),
            _working_folder(),
            _thread._count(),
            _has_processes(),
            signal.getitimer(signal.ITIMER_REAL)[0] > 0,
            (*sys.path, *sys.meta_path),
            (sys.stdin, sys.stdout, sys.stderr),
            (sys.getrecursionlimit(), sys.get_int_max_str_digits(), socket.getdefaulttimeout()),
        )

    def changes_since(self, before: "ProcessState") -> Iterator[str]:
        for name, new, old in zip(self._fields, self, before, strict=True):
            if new != old and not (isinstance(new, int) and isinstance(old, int) and new < old):
                yield _CAUSES[name]

    def moved(self, start: "ProcessState", end: "ProcessState") -> "ProcessState":
        """This state, with the changes that lead from `start` to `end`."""
        removed = start.variables.keys() - end.variables.keys()
        variables = {name: value for name, value in self.variables.items() if name not in removed}
        fields: list[Any] = [new if own == old else own for own, old, new in zip(self, start, end, strict=True)]
        return ProcessState(*fields)._replace(
            variables=variables | dict(end.variables.items() - start.variables.items()),
            threads=self.threads + max(end.threads - start.threads, 0),
        )


_CAUSES = {
    "variables": "changed the environment variables of its process",
    "folder": "changed the working folder of its process",
    "threads": "left a thread running",
    "has_processes": "left a process running",
    "has_timer": "left an alarm set",
    "import_path": "changed where its process looks for modules",
    "streams": "replaced a standard stream of its process",
    "limits": "changed a limit of the Python interpreter",
}
