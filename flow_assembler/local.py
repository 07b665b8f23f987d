"""Children for a program that is no worker."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from flow_assembler.assembly import Children, vertices_with_code
from flow_assembler.model.construction import Construction
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.platforms import refuse_on_windows
from flow_assembler.settings import Settings


@contextmanager
def local_children(settings: Settings) -> Iterator[Children]:
    """lfx is loaded only when the first child is needed."""
    refuse_on_windows("Constructing components in a child process", "`check --no-instantiate` checks all the rest.")
    from flow_assembler.isolation.child_handle import JobClock
    from flow_assembler.isolation.dry_runner import DryRunner
    from flow_assembler.isolation.fork_server import ForkServer
    from flow_assembler.isolation.isolator import Isolator
    from flow_assembler.isolation.node_maker import NodeMaker

    fork_server = ForkServer(settings.model_copy(update={"precompile": False}))
    isolator, dry_runner = Isolator(fork_server.address, settings), DryRunner(fork_server.address, settings)
    node_maker = NodeMaker(fork_server.address, settings)

    def construct(graph: Graph) -> dict[str, Construction]:
        fork_server.ensure_ready()
        return isolator.construct(graph, vertices_with_code(graph), "", JobClock(settings))

    def make_node(wish: NodeWish) -> Json | None:
        fork_server.ensure_ready()
        return node_maker(wish)

    with fork_server, closing(isolator), closing(dry_runner):
        yield Children(construct, dry_runner, make_node)
