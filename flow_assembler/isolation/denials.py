"""Explains a constructor's failure by what its child was denied: by the sandbox, or a variable that was held back."""

import errno
import os
import re
import socket
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from flow_assembler.isolation import temporary_folder
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import quote
from flow_assembler.runtime.faults import describe, explain_all
from flow_assembler.settings import Settings, env_name

_MOVE = "Move that into an output's method, which a worker never runs."
_TURN_OFF = f"An operator can allow it only with {env_name('sandbox')}=off."
_SIGNALLING = {"kill", "killpg", "pthread_kill"}
_MOST_NAMED = 3


class Denials:
    def __init__(self, settings: Settings, held_back: Sequence[str], readable: Sequence[Path]) -> None:
        self._settings, self._held_back, self._readable = settings, frozenset(held_back), readable
        self.asked_for: list[str] = []  # The variables held back that the present constructor has looked up.

    def watch_variables(self) -> None:
        held_back, asked_for = self._held_back, self.asked_for

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if name in held_back:
                    asked_for.append(name)
                value: str = super().__getitem__(name)
                return value

        os.environ.__class__ = Watched

    @contextmanager
    def not_counting(self) -> Iterator[None]:
        """For an import that succeeds: libraries look up many variables that they do not need."""
        known = len(self.asked_for)
        yield
        del self.asked_for[known:]

    def explain(self, raised: BaseException) -> list[DiagnosticDraft]:
        drafts = explain_all(raised)
        if drafts[0].code == "component-crashed":
            return drafts
        errors = list(_links(raised))
        if self._settings.sandbox == "on" and (denial := next(filter(None, map(self._denial, errors)), None)):
            line = drafts[0].line
            where = f" at line {line} of its code" if line else ""
            return [denial.model_copy(update={"cause": denial.cause.replace("\0", where), "line": line})]
        if drafts[0].code == "component-error" and (names := self._missed_variables(errors)):
            hint = (
                f"The worker holds back {', '.join(map(quote, names))} from component code. "
                f"If the constructor needs that, name it in {env_name('child_variables')}."
            )
            drafts[0] = drafts[0].model_copy(update={"hint": hint})
        return drafts

    def _missed_variables(self, errors: list[BaseException]) -> list[str]:
        """Those that the error names, or else the last that were looked up. pydantic names a setting in lower case."""
        words = set(re.findall(r"\w+", " ".join(map(describe, errors))))
        words |= {word.upper() for word in words if "_" in word}
        return (sorted(words & self._held_back) or list(dict.fromkeys(reversed(self.asked_for))))[:_MOST_NAMED]

    def _denial(self, error: BaseException) -> DiagnosticDraft | None:
        if not isinstance(error, OSError):
            return None
        if error.errno == errno.EFBIG:
            return temporary_folder.overfull(self._settings)
        is_lookup = isinstance(error, socket.gaierror | socket.herror)
        if not (is_lookup or error.errno in (errno.EACCES, errno.EPERM, errno.ENOSYS)):
            return None
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error.filename, str | bytes | os.PathLike):
            return self._file_denial(Path(os.fsdecode(error.filename)).absolute())
        if is_lookup or (frames and frames[-1].f_globals.get("__name__") == "socket"):
            return _denied(f"open a connection{_destination(frames)}", _TURN_OFF)
        if frames and _SIGNALLING.intersection(frames[-1].f_code.co_names):
            return _denied("signal another process", _TURN_OFF)
        return _denied("make a system call that reaches beyond its own process", _TURN_OFF)

    def _file_denial(self, path: Path) -> DiagnosticDraft:
        real = Path(os.path.realpath(path))
        # Process ids differ from one try to the next, and a verdict should not.
        if re.match(r"/proc/\d+(/|$)", str(path)):
            return _denied("look into another process", _TURN_OFF)
        only_there = "It may write only in `tempfile.gettempdir()`."
        if any(map(real.is_relative_to, self._readable)) or not os.access(real, os.F_OK):
            return _denied(f"write {quote(str(path))}", f"{only_there} {_TURN_OFF}")
        allow = f"An operator can let it read there by naming the path in {env_name('sandbox_readable')}."
        return _denied(f"open {quote(str(path))}", f"{allow} {only_there}")


def _denied(attempt: str, remedy: str) -> DiagnosticDraft:
    """The NUL marks where the line goes. No path holds one."""
    cause = f"was stopped by the sandbox\0: it tried to {attempt}".encode(errors="replace").decode()
    return DiagnosticDraft(code="sandbox-denied", cause=cause, hint=f"{_MOVE} {remedy}", field="code")


def _destination(frames: list[FrameType]) -> str:
    """No socket was ever made, so only the callers' arguments tell where it was to lead."""
    for frame in reversed(frames):
        names = frame.f_locals
        match names.get("host"), names.get("port"), names.get("address"):
            case (str(host), int(port), _) | (_, _, (str(host), int(port), *_)):
                return f" to {quote(f'{host}:{port}')}"
    return ""


def _links(raised: BaseException) -> Iterator[BaseException]:
    pending: list[BaseException | None] = [raised]
    seen = set()
    while pending:
        if (error := pending.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += [error.__context__, error.__cause__]
            pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
