"""One child process, as its owner sees it: ask it, time it, and tell how it ended."""

import os
import selectors
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import orjson

from flow_assembler.isolation import temporary_folder
from flow_assembler.isolation.clock import LONGEST_WAIT_SECONDS, AwakeClock
from flow_assembler.isolation.fork_server import EDIT, FORK, SPOILT
from flow_assembler.model.base import to_json
from flow_assembler.model.codes import CODES
from flow_assembler.model.construction import Construction, DiagnosticDraft
from flow_assembler.model.dry_run import DryRunLog
from flow_assembler.model.errors import ChildUnavailableError
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.settings import MIB, Settings, env_name

T = TypeVar("T")

LONGEST_START_SECONDS = 120
_MOST_OUTPUT = MIB
_LONGEST_REPLY = 16 * MIB
_LONGEST_KEPT_REPLY = 8192
_REPLIES_AT_A_TIME, _QUICKEST_CONSTRUCTION_SECONDS = 10, 0.0003
_DRY_RUN_SETTINGS = {
    *("allow_custom_components", "block_code_interpreter_components", "restrict_local_file_access"),
    *("components_path", "allow_components_paths_override", "dry_run_seconds"),
}
_MOVE_WORK = "Move slow work into an output's method"
_NOISY = DiagnosticDraft(
    code="component-noisy",
    cause="wrote more than 1 MB to standard output or error while being constructed",
    hint="Remove the printing, or use `self.log` in an output's method.",
    field="code",
)


def _parse(reply: bytes) -> Construction:
    return Construction.from_json(reply.removeprefix(SPOILT))


_parse_again = lru_cache(maxsize=256)(_parse)  # Vertices with one source mostly give one reply.


class ChildGoneError(ChildUnavailableError):
    """The child ended before any of the flow's code ran."""


class ChildDiedReadingError(ChildGoneError):
    """If that happens to one child after another, the flow is too large for them."""


class AbandonedError(Exception):
    """Nobody wants the constructions any more."""


class _OverfullError(Exception):
    """The child's temporary folder is past its limit."""


class JobClock(AwakeClock):
    """Shared by all the children that one job uses. It starts once the first is up."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._allowed = settings.job_timeout_seconds

    @cached_property
    def deadline(self) -> float:
        return self.now() + self._allowed


class ChildHandle:
    def __init__(self, address: Path, settings: Settings, is_abandoned: Callable[[], bool] = bool) -> None:
        """Asks for the fork and does not wait for it."""
        self._settings, self._is_abandoned = settings, is_abandoned
        self._control = socket.socket(socket.AF_UNIX)
        self._channel, theirs = socket.socketpair()
        self._output, their_output = os.pipe()
        self._selector = selectors.PollSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._lines: list[bytes] = []
        self._partial = b""
        self._output_bytes = 0
        self._home: tuple[Path, int] | None = None  # Its temporary folder and its id, once it is up.
        self.is_spoilt = False  # It is not as it was born, and must take no other job.
        self._channel.settimeout(LONGEST_WAIT_SECONDS)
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

    def construct(self, request: bytes, vertex_ids: list[str], clock: JobClock) -> Iterator[Construction]:
        """A construction for each vertex in turn, up to the first after which the child cannot go on."""
        self._await_birth(clock)
        try:
            self._send(b"%b\n%b\n" % (to_json(vertex_ids), request), clock)
            self._read_line(clock, clock.deadline)
        except TimeoutError:
            self.is_spoilt = True
            yield Construction(diagnostics=[self._timed_out("job_timeout_seconds")])
            return
        except (OSError, EOFError):
            raise ChildDiedReadingError(f"its process {self._how_it_ended()} while reading the flow") from None
        for left in range(len(vertex_ids), 0, -1):
            if left > _REPLIES_AT_A_TIME and not self._lines:  # To wake for each reply would slow the child by a tenth.
                time.sleep(_REPLIES_AT_A_TIME * _QUICKEST_CONSTRUCTION_SECONDS)
            construction = self._next_construction(clock)
            self.is_spoilt |= construction.has_no_verdict
            yield construction
            if construction.has_no_verdict:
                return

    def dry_run(self, graph: bytes, clock: JobClock) -> DryRunLog:
        """Raises `TimeoutError`, or `EOFError` if the child ends or goes past a limit."""
        heading = to_json(self._settings.model_dump(include=_DRY_RUN_SETTINGS))
        return self._ask_once(heading, graph, clock, DryRunLog.from_json)

    def make_node(self, wish: NodeWish, clock: JobClock) -> tuple[Json, list[str]]:
        """With the modules that it had to import. Raises as `dry_run` does."""
        node, modules = self._ask_once(EDIT, wish.to_json(), clock, orjson.loads)
        return node, modules

    def _ask_once(self, heading: bytes, request: bytes, clock: JobClock, parse: Callable[[bytes], T]) -> T:
        self._await_birth(clock)
        # A dry run keeps its own time, less that of its imports. This is for one that cannot.
        deadline = clock.now() + self._settings.dry_run_seconds + self._settings.component_timeout_seconds
        try:
            self._send(b"%b\n%b\n" % (heading, request), clock)
            return parse(self._read_line(clock, deadline, is_constructing=True))
        except (ConnectionError, ValueError, _OverfullError):
            raise EOFError from None

    def _await_birth(self, clock: JobClock) -> None:
        try:
            if not self._home:
                pid, folder = orjson.loads(self._read_line(clock, clock.now() + LONGEST_START_SECONDS))
                self._home = Path(folder), pid
        except (OSError, EOFError):
            raise ChildGoneError("The process for component code did not start.") from None

    def _send(self, request: bytes, clock: JobClock) -> None:
        rest = memoryview(request)
        while rest:
            if clock.deadline <= clock.now():
                raise TimeoutError
            with suppress(TimeoutError):
                rest = rest[self._channel.send(rest) :]

    def _next_construction(self, clock: JobClock) -> Construction:
        deadline = min(clock.deadline, clock.now() + self._settings.component_timeout_seconds)
        self._output_bytes = 0
        try:
            reply = self._read_line(clock, deadline, is_constructing=True)
            self.is_spoilt |= reply.startswith(SPOILT)
            construction = (_parse_again if len(reply) < _LONGEST_KEPT_REPLY else _parse)(reply)
            if any(draft.code not in CODES for draft in construction.diagnostics):
                raise ValueError
        except _OverfullError:
            construction = Construction(diagnostics=[temporary_folder.overfull(self._settings)])
        except TimeoutError:
            setting = "job_timeout_seconds" if deadline == clock.deadline else "component_timeout_seconds"
            construction = Construction(diagnostics=[self._timed_out(setting)])
        except (OSError, EOFError, ValueError):
            hint = f"Look for an exit, a fault in native code, or more memory than {env_name('child_memory_bytes')}."
            cause = f"crashed while being constructed: its process {self._how_it_ended()}"
            construction = Construction(diagnostics=[DiagnosticDraft(code="component-crashed", cause=cause, hint=hint)])
        return construction.plus(_NOISY) if self._output_bytes > _MOST_OUTPUT else construction

    def _read_line(self, clock: JobClock, deadline: float, *, is_constructing: bool = False) -> bytes:
        measured_at = clock.now()
        while not self._lines:
            if self._is_abandoned():
                raise AbandonedError
            if (now := clock.now()) >= deadline:
                raise TimeoutError
            # The child counts its files after each vertex, but a constructor that writes without end has no after.
            if is_constructing and self._home and now - measured_at >= LONGEST_WAIT_SECONDS:
                if temporary_folder.is_overfull(*self._home, self._settings.child_disk_bytes):
                    raise _OverfullError
                measured_at = clock.now()
            ready = [key.fileobj for key, _ in self._selector.select(min(deadline - now, LONGEST_WAIT_SECONDS))]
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
