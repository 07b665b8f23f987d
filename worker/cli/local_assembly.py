"""Assembles flows with no Redis. Components still run in a child process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from flow_assembler.assembly import Children, assemble_with
from flow_assembler.catalog.kernel import lack_of_sandbox
from flow_assembler.flows.files import FlowFile
from flow_assembler.local import local_children
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import Settings
from worker.cli.output import terminal


@contextmanager
def local_assembler(
    settings: Settings, *, instantiate: bool, dry_run: bool = True
) -> Iterator[Callable[[FlowFile], Outcome]]:
    with children_here(settings, dry_run=dry_run) if instantiate else nullcontext() as children:

        def assemble(file: FlowFile) -> Outcome:
            if file.fault:
                return Outcome.from_diagnostics([file.fault])
            construct, dry_runner = (children.construct, children.dry_run) if children else (None, None)
            return assemble_with(file.canonical or file.data, settings, construct, dry_runner)

        yield assemble


@contextmanager
def children_here(settings: Settings, *, dry_run: bool) -> Iterator[Children]:
    with local_children(settings) as children:
        if lack := lack_of_sandbox(settings):
            terminal.tell(lack)
        yield children if dry_run else children._replace(dry_run=None)
