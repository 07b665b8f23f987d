"""Hands alerts to Apprise. Each receiver has a thread of its own, so that one which is down delays no other.

Apprise imports its plugins as it goes, which no thread of ours may do in Langflow. So it runs in a process, whose
output is discarded since it may quote the URL. This file is both ends.
"""

import json
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from flow_assembler.langflow.log import log
from flow_assembler.settings import Settings, env_name

_PAUSES_SECONDS = (5, 30, 120, 600)
_LONGEST_TRY_SECONDS = 60
_MOST_WAITING = 100
_NOT_UNDERSTOOD = 2


class Sender:
    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self._urls, self._stopping = settings.alert_urls, stopping
        self._waiting = [queue.Queue[Sequence[str]](_MOST_WAITING) for _ in self._urls]

    @property
    def loops(self) -> dict[str, Callable[[], None]]:
        return {f"alerts-{number}": partial(self._work, number) for number in range(len(self._urls))}

    def put(self, alert: Sequence[str]) -> None:
        """Its title, its body and its kind."""
        for number, waiting in enumerate(self._waiting):
            try:
                waiting.put_nowait(alert)
            except queue.Full:
                _complain(number, "has too many alerts waiting, so one was dropped")

    def _work(self, number: int) -> None:
        while not self._stopping.is_set():
            with suppress(queue.Empty):
                self._deliver(number, self._waiting[number].get(timeout=1))

    def _deliver(self, number: int, alert: Sequence[str]) -> None:
        message = json.dumps([self._urls[number], *alert]).encode()
        for pause in (*_PAUSES_SECONDS, 0):
            if (status := _try(message)) == _NOT_UNDERSTOOD:
                _complain(number, "is no URL that Apprise knows")
            elif status:
                _complain(number, f"did not take an alert, which is {'tried again' if pause else 'given up'}")
            if status in (0, _NOT_UNDERSTOOD) or self._stopping.wait(pause):
                return


def _try(message: bytes) -> int:
    command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with suppress(OSError, subprocess.TimeoutExpired):
        limit = _LONGEST_TRY_SECONDS
        return subprocess.run(command, input=message, stdout=nowhere, stderr=nowhere, timeout=limit).returncode
    return 1


def _complain(number: int, fault: str) -> None:
    log.warning("flow-assembler: receiver number %d in %s %s.", number + 1, env_name("alert_urls"), fault)


def _send() -> int:
    import apprise

    url, title, body, kind = json.load(sys.stdin.buffer)
    receivers = apprise.Apprise()
    if not receivers.add(url):
        return _NOT_UNDERSTOOD
    return not receivers.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT)


if __name__ == "__main__":
    sys.exit(_send())
