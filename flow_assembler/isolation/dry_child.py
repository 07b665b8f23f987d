"""A child that makes one dry run and ends, so that nothing of the run is left for another."""

import os
import socket
import sys
import threading
import traceback
from pathlib import Path
from typing import BinaryIO, NoReturn

import orjson

from flow_assembler.model.dry_run import Why
from flow_assembler.runtime.construction.attempts import Attempts
from flow_assembler.runtime.dry_run.contacts import IMPORTING, Contacts
from flow_assembler.runtime.dry_run.director import Director
from flow_assembler.settings import Settings

_TICK_SECONDS = 0.1


def serve_dry_run(
    channel: socket.socket, requests: BinaryIO, folder: Path, attempts: Attempts, shipped: frozenset[str]
) -> NoReturn:
    settings, contacts = Settings.model_construct(**orjson.loads(requests.readline())), Contacts()
    director, loaded, own_pid = Director(folder, contacts, shipped.__contains__), len(sys.modules), os.getpid()
    replying = threading.Lock()

    def reply(rest: Why) -> NoReturn:
        replying.acquire()
        if os.getpid() == own_pid:  # A component may have forked.
            log = director.log(rest).model_copy(update={"modules": list(sys.modules)[loaded:]})
            channel.sendall(log.to_json() + b"\n")
        os._exit(0)

    def keep_time() -> None:
        """Imports are not counted, since how many a run has to make depends on the flows before it."""
        left, never = settings.dry_run_seconds, threading.Event()
        while left > 0 and not never.wait(_TICK_SECONDS):
            frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
            left -= 0 if any(frame.f_code.co_filename == IMPORTING for frame in frames) else _TICK_SECONDS
        reply("time")

    graph = requests.readline()
    threading.Thread(target=keep_time, daemon=True).start()
    contacts.watch(attempts)
    director.run(graph, settings)
    reply("not-started")
