"""Holds a verdict against a run of the same flow by lfx alone."""

import asyncio
from typing import NamedTuple

import pytest
from lfx.graph.vertex import param_handler

from flow_assembler.assembly import assemble
from flow_assembler.runtime.storage import FolderStorage
from flow_assembler.settings import Settings
from tests.support.builder import codes, flow
from tests.support.oracle import lfx_graph


class Run(NamedTuple):
    error: str | None
    results: dict  # For each vertex that was built, the result of its first output.

    def says(self, vertex_id):
        return self.results[vertex_id].text


def run(saved, **options):
    graph = error = None
    try:
        graph = lfx_graph(saved, **options)
        with pytest.MonkeyPatch.context() as patch:  # lfx 1.11 binds the files again as it runs.
            patch.setattr(param_handler, "get_storage_service", lambda: FolderStorage(None))
            asyncio.run(graph.arun([{}], outputs=[]))
    except Exception as raised:
        error = str(raised)
    built = [vertex for vertex in graph.vertices if vertex.built] if graph else []
    return Run(error, {vertex.id: next(iter(vertex.results.values()), None) for vertex in built})


def judged(nodes, edges=(), *, warns=(), fails=False, **settings):
    """Asserts our warnings, and that both we and lfx say whether the run fails. Gives the warnings and the run."""
    saved = flow(nodes, edges)
    outcome = assemble(saved, settings=Settings(**settings) if settings else None)
    assert (outcome.status, codes(outcome, "warning")) == ("assembled", list(warns)), outcome.diagnostics
    ran = run(saved)
    assert (ran.error is not None, outcome.runnable) == (fails, not fails), ran.error
    return [found for found in outcome.diagnostics if found.severity == "warning"], ran
