"""Gives each dry run a child of its own. That child has seen no other flow, and gets no secret of this one."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from flow_assembler.catalog.kernel import protection_for
from flow_assembler.isolation.child_handle import ChildGoneError, ChildHandle, JobClock
from flow_assembler.isolation.fork_server import RESTART_SECONDS
from flow_assembler.isolation.preloads import Preloads
from flow_assembler.model.dry_run import DryRunLog, Why
from flow_assembler.model.graph import StoredGraph
from flow_assembler.model.stand_ins import with_stand_ins
from flow_assembler.settings import Settings


class DryRunner:
    """Not for use by several threads."""

    def __init__(
        self, address: Path, settings: Settings, preloads: Preloads, is_abandoned: Callable[[], bool] = bool
    ) -> None:
        self._address, self._settings, self._is_abandoned = address, settings, is_abandoned
        self.is_possible = protection_for(settings) == "sandbox"
        self._next: ChildHandle | None = None  # Forked ahead.
        self._preloads = preloads

    def __call__(self, graph: StoredGraph) -> DryRunLog | None:
        """None if there is no sandbox."""
        if not self.is_possible:
            return None
        if len(graph.vertices) > self._settings.dry_run_vertices:
            return _nothing_ran(graph, "size")
        request = with_stand_ins(graph.model).to_json()
        # An idle child may have been killed, or the fork server with it, which the worker then starts again.
        for pause in (0, RESTART_SECONDS):
            with suppress(ChildGoneError):
                return self._run(graph, request)
            time.sleep(pause)
        return self._run(graph, request)

    def close(self) -> None:
        if self._next:
            self._next.close()
        self._next = None

    def _run(self, graph: StoredGraph, request: bytes) -> DryRunLog:
        child, self._next = self._next or self._fork(), None
        with closing(child):
            with suppress(ChildGoneError):  # It gets ready while this one runs.
                self._next = self._fork()
            try:
                log = child.dry_run(request, JobClock(self._settings))
            except TimeoutError:
                log = _nothing_ran(graph, "time")
            except EOFError:
                log = _nothing_ran(graph, "crash")
            self._preloads.after_running(log.modules)
        return log

    def _fork(self) -> ChildHandle:
        return ChildHandle(self._address, self._settings, self._is_abandoned)


def _nothing_ran(graph: StoredGraph, why: Why) -> DryRunLog:
    return DryRunLog(not_reached=dict.fromkeys(graph.vertices, why))
