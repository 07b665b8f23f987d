"""Notes how the running vertex touches the world. Code may hide a refusal, so its errors do not tell."""

import os
import sys
import traceback
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from flow_assembler.model.dry_run import ModelCall, Why
from flow_assembler.runtime.construction.attempts import EVENTS, Attempts
from flow_assembler.runtime.loading.compiler import FILENAME

IMPORTING = "<frozen importlib._bootstrap>"
# Policy, which workers share with Langflow.
_SHARED_VARIABLES = ("LANGFLOW_", "LFX_")
_ASKING_ABOUT_PYTHON = ("linecache.", "inspect.", "platform.", "ctypes.", "importlib.")
_NEAR = 4
_PASSING_ON = frozenset({*sys.stdlib_module_names, "flow_assembler", "dotenv"})


class Unreachable(BaseException):
    """Ends the vertex at once. It is no `Exception`, so that nothing pauses and tries again."""


@dataclass
class Contact:
    is_building: bool = True
    lacked: Why | None = None
    # Each file and line on the stack as it looked for something that a real server may have, and went on.
    peeked_at: set[tuple[str, int]] = field(default_factory=set)
    code_peeked: bool = False  # It was the component's own code that looked, and no library.
    peeked_apart: bool = False  # In another task or thread, whose stack does not show the component's line.
    model_answered: bool = False
    schema_keys: set[str] = field(default_factory=set)  # Of the answers that a model gave in a schema.

    def peeking_lines(self, file: str) -> set[int]:
        return {line for each, line in self.peeked_at if each == file}


class Contacts:
    def __init__(self) -> None:
        self.now = Contact(is_building=False)
        self.calls: list[ModelCall] = []

    def lack(self, why: Why) -> NoReturn:
        self.now.lacked = self.now.lacked or why
        raise Unreachable

    def peek(self) -> None:
        if callers := _callers():
            asker = next((each for each in callers if _function(each).partition(".")[0] not in _PASSING_ON), None)
            self.now.code_peeked |= asker is not None and asker.f_code.co_filename == FILENAME
            self.now.peeked_apart |= not any(each.f_code.co_filename == FILENAME for each in callers)
            self.now.peeked_at.update((each.f_code.co_filename, each.f_lineno) for each in callers)

    def watch(self, attempts: Attempts) -> None:
        """For the rest of the process's life."""
        peek = self.peek

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                if not name.startswith(_SHARED_VARIABLES):
                    peek()
                value: str = super().__getitem__(name)
                return value

            def __iter__(self) -> Any:
                peek()
                return super().__iter__()

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            # Langflow's routes take seconds to import, and serve nothing without its database.
            if event == "import" and self.now.is_building and arguments[0].startswith("langflow.api"):
                self.lack("database")
            if event in EVENTS and (callers := _callers()):
                self._attempted(event, arguments, attempts, list(map(_function, callers)))

        os.environ.__class__ = Watched
        sys.addaudithook(audit)

    def _attempted(self, event: str, arguments: Any, attempts: Attempts, callers: list[str]) -> None:
        if event == "socket.__new__":
            # Libraries also make sockets only to learn what the system supports.
            if any("connect" in each for each in callers[:_NEAR]):
                self.lack("network")
            if "socket.socketpair" not in callers:
                self.peek()
        elif EVENTS[event] == "connection":
            self.lack("network")
        elif any(each.startswith(_ASKING_ABOUT_PYTHON) for each in callers):
            return
        elif (attempt := attempts.denied(event, arguments)) and attempt.kind != "read":
            self.now.lacked = self.now.lacked or "machine"
        elif EVENTS[event] == "read" and isinstance(path := arguments[0], str | os.PathLike):
            is_own_folder = event != "open" and not os.path.isabs(path)  # noqa: PTH117
            if attempt or is_own_folder or not os.access(path, os.F_OK):
                self.peek()


def _callers() -> list[FrameType]:
    """From the innermost. None within an import: libraries try much that they do not need."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    return [] if any(frame.f_code.co_filename == IMPORTING for frame in frames) else frames


def _function(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
