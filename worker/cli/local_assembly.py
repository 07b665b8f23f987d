"""Assembles flows with no Redis. Components still run in a child process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from flow_assembler.assembly import assemble_with
from flow_assembler.catalog.kernel import lack_of_sandbox
from flow_assembler.flows.files import FlowFile
from flow_assembler.local import LocalChildren
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import Settings
from worker.cli.output import terminal


@contextmanager
def local_assembler(settings: Settings, *, instantiate: bool) -> Iterator[Callable[[FlowFile], Outcome]]:
    with children_here(settings, dry_run=True) if instantiate else nullcontext() as local:
        construct, dry_runner, _ = local.for_a_thread() if local else (None, None, None)

        def assemble(file: FlowFile) -> Outcome:
            if file.fault:
                return Outcome.from_diagnostics([file.fault])
            return assemble_with(file.canonical or file.data, settings, construct, dry_runner)

        yield assemble


def children_here(settings: Settings, *, dry_run: bool) -> LocalChildren:
    children = LocalChildren(settings, dry_run=dry_run)
    if lack := lack_of_sandbox(settings):
        terminal.tell(lack)
    return children
