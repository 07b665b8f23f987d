"""Times the steps of one job."""

from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, step: str) -> None:
        """Books the time since the previous lap to `step`."""
        now = perf_counter()
        self.milliseconds[step] = round(self.milliseconds.get(step, 0) + (now - self._last) * 1000, 3)
        self._last = now
