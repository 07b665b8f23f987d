"""Finds a flow's faults without running its code, in a process of our own.

That parses Python, and on some releases of Python 3.11 a parse in one thread fails the parse in another, which may be
one of Langflow's requests. This file is both ends: a flow goes in as one line, and its outcome comes back as one.
"""

import subprocess
import sys
import threading
from contextlib import suppress

from flow_assembler.langflow.log import cause_of, log
from flow_assembler.model.outcomes import Outcome


class Checker:
    """The process starts with the first flow, and ends when its input does, so at the latest with Langflow."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def check(self, payload: bytes) -> Outcome | None:
        """Without the graph. None if the process has failed; the next flow gets a new one."""
        with self._lock:
            try:
                return self._ask(payload)
            except (OSError, ValueError) as error:
                log.warning("flow-assembler could not look for more faults in a refused flow. %s", cause_of(error))
                self._end_process()
                return None

    def _ask(self, payload: bytes) -> Outcome:
        if not self._process or self._process.poll() is not None:
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            # A traceback could quote the flow.
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(payload.replace(b"\n", b" ") + b"\n")  # In JSON, a line break is only ever a blank.
        self._process.stdin.flush()
        return Outcome.from_json(self._process.stdout.readline())

    def _end_process(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


def _serve() -> None:
    from flow_assembler.assembly import assemble  # Langflow's process has no use for it.

    for payload in sys.stdin.buffer:
        outcome = assemble(payload, instantiate=False)
        sys.stdout.buffer.write(outcome.model_copy(update={"graph": None}).to_json() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
