"""One child process, as its owner sees it: ask it, time it, and tell how it ended."""

import os
import selectors
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from flow_assembler.isolation.fork_server import FORK
from flow_assembler.model.base import to_json
from flow_assembler.model.codes import CODES
from flow_assembler.model.construction import Construction, DiagnosticDraft
from flow_assembler.model.errors import ChildUnavailableError
from flow_assembler.settings import MIB, Settings, env_name

LONGEST_START_SECONDS = 120
_MOST_OUTPUT = MIB
_LONGEST_REPLY = 16 * MIB
_MOVE_WORK = "Move slow work into an output's method"
_NOISY = DiagnosticDraft(
    code="component-noisy",
    cause="wrote more than 1 MB to standard output or error while being constructed",
    hint="Remove the printing, or use `self.log` in an output's method.",
    field="code",
)


class ChildGoneError(ChildUnavailableError):
    """The child ended before any of the flow's code ran."""


class ChildDiedReadingError(ChildGoneError):
    """If that happens to one child after another, the flow is too large for them."""


class JobClock:
    """Shared by all the children that one job uses. It starts once the first is up."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.job_timeout_seconds

    @cached_property
    def deadline(self) -> float:
        return time.monotonic() + self._seconds


class ChildHandle:
    def __init__(self, address: Path, settings: Settings) -> None:
        """Asks for the fork and does not wait for it."""
        self._settings = settings
        self._control = socket.socket(socket.AF_UNIX)
        self._channel, theirs = socket.socketpair()
        self._output, their_output = os.pipe()
        self._selector = selectors.PollSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._lines: list[bytes] = []
        self._partial = b""
        self._output_bytes = 0
        self._is_born = False
        try:
            self._control.connect(str(address))
            socket.send_fds(self._control, [FORK], [theirs.fileno(), their_output])
        except OSError as error:
            self.close()
            raise ChildGoneError(f"The process for component code cannot be reached: {error.strerror}.") from None
        finally:
            theirs.close()
            os.close(their_output)

    def close(self) -> None:
        """The fork server ends the child, and all that it started, when it sees this."""
        self._control.close()
        self._channel.close()
        os.close(self._output)

    def construct(self, graph: bytes, vertex_ids: list[str], clock: JobClock) -> Iterator[Construction]:
        """A construction for each vertex in turn, up to the first that has no verdict."""
        self._await_birth()
        deadline = clock.deadline
        try:
            self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
            self._channel.sendall(b"%b\n%b\n" % (to_json(vertex_ids), graph))
            self._read_line(deadline)
        except TimeoutError:
            yield Construction(diagnostics=[self._timed_out("job_timeout_seconds")])
            return
        except (OSError, EOFError):
            raise ChildDiedReadingError(f"its process {self._how_it_ended()} while reading the flow") from None
        for _ in vertex_ids:
            construction = self._next_construction(deadline)
            yield construction
            if construction.has_no_verdict:
                return

    def _await_birth(self) -> None:
        try:
            if not self._is_born:
                self._read_line(time.monotonic() + LONGEST_START_SECONDS)
                self._is_born = True
        except (OSError, EOFError):
            raise ChildGoneError("The process for component code did not start.") from None

    def _next_construction(self, job_deadline: float) -> Construction:
        deadline = min(job_deadline, time.monotonic() + self._settings.component_timeout_seconds)
        self._output_bytes = 0
        try:
            construction = Construction.from_json(self._read_line(deadline))
            if not all(draft.code in CODES for draft in construction.diagnostics):
                raise ValueError
        except TimeoutError:
            setting = "job_timeout_seconds" if deadline == job_deadline else "component_timeout_seconds"
            construction = Construction(diagnostics=[self._timed_out(setting)])
        except (OSError, EOFError, ValueError):
            hint = f"Look for an exit, a fault in native code, or more memory than {env_name('child_memory_bytes')}."
            cause = f"crashed while being constructed: its process {self._how_it_ended()}"
            construction = Construction(diagnostics=[DiagnosticDraft(code="component-crashed", cause=cause, hint=hint)])
        return construction.plus(_NOISY) if self._output_bytes > _MOST_OUTPUT else construction

    def _read_line(self, deadline: float) -> bytes:
        while not self._lines:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            ready = [key.fileobj for key, _ in self._selector.select(left)]
            # Replies go first, so that output is counted against the vertex that wrote it.
            if self._channel in ready:
                if not (received := self._channel.recv(1 << 16)) or len(self._partial) > _LONGEST_REPLY:
                    raise EOFError
                *lines, self._partial = (self._partial + received).split(b"\n")
                self._lines = lines[::-1]
            elif ready:
                if not (discarded := len(os.read(self._output, 1 << 16))):
                    self._selector.unregister(self._output)
                self._output_bytes += discarded
        return self._lines.pop()

    def _timed_out(self, setting: str) -> DiagnosticDraft:
        subject = "the flow's" if setting == "job_timeout_seconds" else "its"
        cause = f"was still being constructed when {subject} {getattr(self._settings, setting):g} s ran out"
        return DiagnosticDraft(
            code="component-timeout", cause=cause, hint=f"{_MOVE_WORK}, or raise {env_name(setting)}."
        )

    def _how_it_ended(self) -> str:
        with suppress(OSError, ValueError):
            self._control.settimeout(5)
            self._control.shutdown(socket.SHUT_WR)
            status = int(self._control.recv(16))
            return f"exited with status {status}" if status >= 0 else f"was ended by {signal.Signals(-status).name}"
        # No word from the fork server means that it is the one that died, which is no fault of the flow.
        raise ChildGoneError("The process that children are forked from has died.")
