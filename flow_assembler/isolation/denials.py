"""Tells a constructor that its child has stopped from one that is broken. Langflow would load the former."""

import errno
import os
import re
import traceback
from pathlib import Path

from flow_assembler.isolation import temporary_folder
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import quote
from flow_assembler.runtime.construction.attempts import Attempt, Attempts
from flow_assembler.runtime.construction.faults import describe, explain_all, linked_errors
from flow_assembler.settings import Settings, env_name

_MOVE = "Langflow may well load it. To have it checked, move that into an output's method."
_TURN_OFF = f"An operator can allow it only with {env_name('sandbox')}=off."
_REFUSALS = (errno.EACCES, errno.EPERM, errno.ENOSYS)
_MOST_NAMED = 3


class Denials:
    def __init__(self, settings: Settings, attempts: Attempts, folder: Path) -> None:
        self._settings, self._attempts, self._folder = settings, attempts, folder

    def explain(self, raised: BaseException) -> list[DiagnosticDraft]:
        drafts, errors = explain_all(raised), linked_errors(raised)
        certain = [draft for draft in drafts if not draft.may_pass and draft.code != "component-crashed"]
        if certain == drafts or any(isinstance(error, MemoryError) for error in errors):
            return drafts
        refusals = [error for error in errors if isinstance(error, OSError)] if self._settings.sandbox == "on" else []
        if any(error.errno == errno.EFBIG for error in refusals):
            return [temporary_folder.overfull(self._settings)]
        if not (denial := self._by_sandbox(refusals) or self._variables(errors)):
            return drafts
        wish, remedy = denial
        line = next(draft for draft in drafts if draft not in certain).line
        where = f" at line {line} of its code" if line else ""
        cause = f"was not checked, since it was stopped{where}: it tried to {wish}".encode(errors="replace").decode()
        draft = DiagnosticDraft(code="not-constructed", cause=cause, hint=f"{_MOVE} {remedy}", field="code", line=line)
        return [draft, *certain]

    def _variables(self, errors: list[BaseException]) -> tuple[str, str] | None:
        """Those that the error names, or else the last that were looked up. pydantic names a setting in lower case."""
        words = set(re.findall(r"\w\w+", " ".join(map(describe, errors))))
        words |= {word.upper() for word in words if "_" in word}
        asked_for = [each.target for each in reversed(self._attempts.made) if each.kind == "variable"]
        if not (names := sorted(words & self._attempts.held_back) or list(dict.fromkeys(asked_for))):
            return None
        wish = f"read the variable {', '.join(map(quote, names[:_MOST_NAMED]))}, which is held back from component code"
        return wish, f"An operator can allow it by naming the variable in {env_name('child_variables')}."

    def _by_sandbox(self, refusals: list[OSError]) -> tuple[str, str] | None:
        for error in refusals:
            if isinstance(error.filename, str | bytes | os.PathLike) and error.errno == errno.ENOENT:
                path = Path(os.fsdecode(error.filename)).absolute()
                if path.is_relative_to(self._folder):
                    name = quote(path.relative_to(self._folder))
                    return f"open {name} in its working folder or its home, which are not Langflow's", _TURN_OFF
        if attempt := next((each for each in self._attempts.made if each.kind != "variable"), None):
            return _wish(attempt)
        for error in (each for each in refusals if each.errno in _REFUSALS):
            if any(frame.f_globals.get("__name__") == "socket" for frame, _ in traceback.walk_tb(error.__traceback__)):
                return _wish(Attempt("connection"))
            return "make a system call that reaches beyond its own process", _TURN_OFF
        return None


def _wish(attempt: Attempt) -> tuple[str, str]:
    """What the code wanted, and what allows it."""
    match attempt:
        case "connection", address:
            return f"open a connection{address and f' to {quote(address)}'}", _TURN_OFF
        case "read", path if re.match(r"/proc/\d+(/|$)", path):  # Process ids differ from try to try.
            return "look into another process", _TURN_OFF
        case "read", path:
            return (
                f"open {quote(path)}",
                f"An operator can allow it by naming the path in {env_name('sandbox_readable')}.",
            )
        case "write", path:
            return f"write {quote(path)}", f"It may write only in `tempfile.gettempdir()`. {_TURN_OFF}"
        case "signal", _:
            return "signal another process", _TURN_OFF
    return "start a program, which is confined too", _TURN_OFF
