"""The time that component code is given."""

import time

LONGEST_WAIT_SECONDS = 0.1
_LONGEST_STEP_SECONDS = 0.5


class AwakeClock:
    """Seconds for which this process has run. It must be read after each wait, and none may be longer than the above.

    A longer gap means that the worker was stopped, frozen or suspended. Its children were too, most likely, and a flow
    is not to be charged for that.
    """

    def __init__(self) -> None:
        self._read_at, self._seconds = time.monotonic(), 0.0

    def now(self) -> float:
        before, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - before, _LONGEST_STEP_SECONDS)
        return self._seconds
