"""The process in which a flow's code runs. It reads a graph, and replies for each vertex with one line of JSON."""

import ctypes
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import orjson
import psutil

from flow_assembler.isolation import collector
from flow_assembler.runtime.construction import TrialGraph, construct
from flow_assembler.runtime.tampering import Baseline
from flow_assembler.settings import Settings

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def live(channel_fd: int, output_fd: int, settings: Settings, baseline: Baseline) -> NoReturn:
    """The whole life of a child, from just after the fork."""
    status = 1
    try:
        _confine(output_fd, settings)
        os.set_inheritable(channel_fd, False)
        _serve(socket.socket(fileno=channel_fd), settings, baseline)
        status = 0
    finally:
        os._exit(status)


def _confine(output_fd: int, settings: Settings) -> None:
    os.setpgid(0, 0)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output_fd, 1)
    os.dup2(output_fd, 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        limit = psutil.Process().memory_info().data + settings.child_memory_bytes
        with suppress(ValueError):  # The operator's own limit is lower still.
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        with suppress(OSError):  # If the container runs out first, the kernel should pick this process.
            Path("/proc/self/oom_score_adj").write_text("1000")


def _serve(channel: socket.socket, settings: Settings, baseline: Baseline) -> None:
    own_pid = os.getpid()
    requests = channel.makefile("rb", buffering=1 << 16)
    channel.sendall(b"\n")  # The time that lfx took to load is not charged to a job.
    while wanted := requests.readline():
        graph = TrialGraph(settings.storage_root).load(requests.readline())
        channel.sendall(b"\n")  # Each component's time starts only now.
        for construction in construct(graph, orjson.loads(wanted)):
            if os.getpid() != own_pid:  # The component forked, and only one of the two may reply.
                return
            patch = baseline.check()
            channel.sendall((construction.plus(patch) if patch else construction).to_json() + b"\n")
        del graph
        collector.after_job()
