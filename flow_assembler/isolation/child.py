"""The process in which a flow's code runs. It reads a graph, and replies for each vertex with one line of JSON."""

import ctypes
import json
import os
import resource
import signal
import socket
import sys
import tempfile
from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import orjson
import psutil

from flow_assembler.catalog.components import load_catalog
from flow_assembler.isolation import collector
from flow_assembler.isolation.denials import Denials
from flow_assembler.isolation.dry_child import serve_dry_run
from flow_assembler.isolation.editing_child import serve_editing
from flow_assembler.isolation.fork_server import EDIT, SPOILT
from flow_assembler.isolation.leftovers import Leftovers
from flow_assembler.model.base import to_json
from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.attempts import Attempts
from flow_assembler.runtime.construction.tampering import Baseline
from flow_assembler.runtime.construction.trial import TrialGraph, construct
from flow_assembler.settings import Settings

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


class Child:
    """Made once, in the fork server. Each fork of that then lives as one child."""

    def __init__(self, settings: Settings, held_back: Sequence[str], shipped: frozenset[str]) -> None:
        self._settings, self._shipped, self._sandbox = settings, shipped, None
        if settings.sandbox == "on":
            from flow_assembler.isolation.sandbox.confinement import Sandbox  # Its packages exist only for Linux.

            self._sandbox = Sandbox(settings)
        self._held_back, self._shipped_texts = held_back, dict(load_catalog(settings).shipped)

    def try_confinement(self) -> str | None:
        """Confines a child that serves nobody, and returns what went wrong. All others will fare as it does."""
        if not self._sandbox:
            return None
        heard, said = os.pipe()
        with tempfile.TemporaryDirectory() as folder, os.fdopen(heard) as lines:
            if (pid := os.fork()) == 0:
                try:
                    self._sandbox.enter(Path(folder), said)
                except Exception as error:
                    os.write(said, str(error).encode())
                os._exit(0)
            os.close(said)
            os.waitpid(pid, 0)
            return lines.read() or None

    def live(self, channel_fd: int, output_fd: int, folder: Path, baseline: Baseline) -> NoReturn:
        """The whole life of a child, from just after the fork."""
        status = 1
        try:
            self._confine(channel_fd, output_fd, folder)
            self._serve(socket.socket(fileno=channel_fd), folder, baseline)
            status = 0
        finally:
            os._exit(status)

    def _confine(self, channel_fd: int, output_fd: int, folder: Path) -> None:
        os.setsid()  # By its session, the fork server tells whatever a child has started from its own kind.
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        os.set_inheritable(channel_fd, False)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if sys.platform == "linux":
            _limit(resource.RLIMIT_DATA, psutil.Process().memory_info().data + self._settings.child_memory_bytes)
            with suppress(OSError):  # If the container runs out first, the kernel should pick this process.
                Path("/proc/self/oom_score_adj").write_text("1000")
        if self._sandbox:
            _limit(resource.RLIMIT_FSIZE, self._settings.child_disk_bytes)
            self._sandbox.enter(folder, channel_fd)

    def _serve(self, channel: socket.socket, folder: Path, baseline: Baseline) -> None:
        """A child makes one dry run or one node, or else constructs for one job after another."""
        attempts = Attempts(self._held_back, self._sandbox.readable if self._sandbox else (), folder)
        requests = BufferedReader(channel.makefile("rb", buffering=0), 1 << 16)
        # The time that lfx took to load is charged to no job.
        channel.sendall(to_json([os.getpid(), str(folder)]) + b"\n")
        if (kind := requests.peek(1)[:1]) == EDIT:
            serve_editing(channel, requests, folder, attempts)
        elif kind == b"{" and self._sandbox:
            serve_dry_run(channel, requests, folder, attempts, self._shipped)
        else:
            self._construct(channel, requests, folder, attempts, baseline)

    def _construct(
        self, channel: socket.socket, requests: BinaryIO, folder: Path, attempts: Attempts, baseline: Baseline
    ) -> None:
        own_pid, denials = os.getpid(), Denials(self._settings, attempts, folder)
        leftovers = Leftovers(baseline, folder, self._shipped, self._settings)
        leftovers.watch_imports(attempts.importing)
        attempts.watch()

        class WatchedGraph(TrialGraph):
            def admit(self, vertex: Any, source: Source) -> None:
                attempts.made.clear()
                leftovers.before(source)

        while wanted := requests.readline():
            sources = ChainMap(json.loads(requests.readline()), self._shipped_texts)
            graph = WatchedGraph(self._settings.storage_root).load(requests.readline(), sources)
            channel.sendall(b"\n")  # Each component's time starts only now.
            vertex_ids = orjson.loads(wanted)
            for number, construction in enumerate(construct(graph, vertex_ids, denials.explain), 1):
                if os.getpid() != own_pid:  # The component forked, and only one of the two may reply.
                    return
                for draft in leftovers.after(is_last=number == len(vertex_ids)):
                    construction = construction.plus(draft)
                channel.sendall(b"%b%b\n" % (SPOILT * leftovers.is_spoilt, construction.to_json()))
            del graph, sources
            leftovers.after_job()
            collector.after_job()


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError):  # The operator's own limit is lower still.
        resource.setrlimit(kind, (most, most))
