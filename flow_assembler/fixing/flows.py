"""From a saved flow to its fix, in the form in which it was saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from flow_assembler.assembly import Children
from flow_assembler.fixing.search import Search
from flow_assembler.flows.canonical import canonicalize
from flow_assembler.flows.reading import Flow, read_flow, to_bytes
from flow_assembler.flows.rewriting import with_canvas
from flow_assembler.local import LocalChildren
from flow_assembler.model.errors import FlowError
from flow_assembler.model.fixes import Fix
from flow_assembler.settings import Settings, load_settings


class Fixer(Protocol):
    def __call__(self, flow: Flow, *, everything: bool = False, reviewed: bool = False) -> Fix: ...


def fix(flow: Flow, *, everything: bool = False, reviewed: bool = False, settings: Settings | None = None) -> Fix:
    """Mends a flow that is broken or will fail. It writes nothing, and a bad flow is a result, not an exception.

    `everything` also updates a flow that works. `reviewed` also makes the changes that would be `to_review`.
    """
    with fixer(settings) as fix_one:
        return fix_one(flow, everything=everything, reviewed=reviewed)


@contextmanager
def fixer(settings: Settings | None = None) -> Iterator[Fixer]:
    """Gives a `fix` for many flows, since the process for their code takes seconds to start."""
    settings = settings or load_settings()
    with LocalChildren(settings) as local:
        yield partial(fix_with, settings, local.for_a_thread())


def fix_with(
    settings: Settings, children: Children, flow: Flow, *, everything: bool = False, reviewed: bool = False
) -> Fix:
    try:
        data = to_bytes(flow, settings)
        canonicalize(data, settings)  # For its limits.
        saved = read_flow(data, settings)
    except FlowError as error:
        return Fix.failed(error.diagnostic)
    search = Search({"nodes": saved.nodes, "edges": saved.edges}, settings, children, reviewed=reviewed)
    found = search.run(everything=everything)
    named = {"before": found.before.named(saved.name), "after": found.after.named(saved.name)}
    return found.model_copy(update=named | {"flow": with_canvas(data, search.canvas) if found.changes else None})
