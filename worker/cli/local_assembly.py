"""Assembles flows with no Redis. Components still run in a child process."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext

from flow_assembler.assembly import DryRunner, Instantiator, assemble_with, vertices_with_code
from flow_assembler.catalog.kernel import lack_of_sandbox
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.construction import Construction
from flow_assembler.model.graph import Graph
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.platforms import refuse_on_windows
from flow_assembler.settings import Settings
from flow_assembler.store.keys import DEFAULT_TENANT
from worker.cli.output import terminal


@contextmanager
def local_assembler(
    settings: Settings, *, instantiate: bool, dry_run: bool = True
) -> Iterator[Callable[[FlowFile], Outcome]]:
    with _children(settings) if instantiate else nullcontext((None, None)) as (construct, dry_runner):

        def assemble(file: FlowFile) -> Outcome:
            if file.fault:
                return Outcome.from_diagnostics([file.fault])
            return assemble_with(file.canonical or file.data, settings, construct, dry_runner if dry_run else None)

        yield assemble


@contextmanager
def _children(settings: Settings) -> Iterator[tuple[Instantiator, DryRunner]]:
    """lfx is loaded only when the first component is to be constructed."""
    refuse_on_windows("Constructing components in a child process", "`check --no-instantiate` checks all the rest.")
    from flow_assembler.isolation import dry_runner
    from flow_assembler.isolation.child_handle import JobClock
    from flow_assembler.isolation.fork_server import ForkServer
    from flow_assembler.isolation.isolator import Isolator

    if lack := lack_of_sandbox(settings):
        terminal.tell(lack)
    fork_server = ForkServer(settings.model_copy(update={"precompile": False}))
    isolator, dry_run = Isolator(fork_server.address, settings), dry_runner.DryRunner(fork_server.address, settings)
    with fork_server, closing(isolator), closing(dry_run):

        def construct(graph: Graph) -> dict[str, Construction]:
            fork_server.ensure_ready()
            return isolator.construct(graph, vertices_with_code(graph), DEFAULT_TENANT, JobClock(settings))

        yield construct, dry_run
