"""Children for a program that is no worker."""

import threading
from contextlib import ExitStack, closing

from flow_assembler.assembly import Children
from flow_assembler.catalog.components import load_catalog
from flow_assembler.model.construction import Construction, Trial
from flow_assembler.model.errors import refuse_on_windows
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.settings import Settings


class LocalChildren(ExitStack):
    """lfx is loaded only when the first child is needed."""

    def __init__(self, settings: Settings, *, dry_run: bool = True) -> None:
        refuse_on_windows("Constructing components in a child process", "`check --no-instantiate` checks all the rest.")
        from flow_assembler.isolation.fork_server import ForkServer
        from flow_assembler.isolation.preloads import Preloads

        super().__init__()
        self._settings, self._dry_run, self._abandoned = settings, dry_run, threading.Event()
        self._fork_server = self.enter_context(ForkServer(settings.model_copy(update={"precompile": False})))
        self._preloads = Preloads(self._fork_server.address, settings, has_tenants=False)

    def start(self, *, for_many_flows: bool = False) -> None:
        """Call it before several threads use their children."""
        if not self._fork_server.was_started:
            self._fork_server.start(for_many_flows=for_many_flows)
            load_catalog(self._settings).is_trusted("")  # Reads the bundles meanwhile.
        self._fork_server.ensure_ready()

    def abandon(self) -> None:
        """Whoever waits for a child gets `AbandonedError`."""
        self._abandoned.set()

    def for_a_thread(self) -> Children:
        from flow_assembler.isolation.child_handle import JobClock
        from flow_assembler.isolation.dry_runner import DryRunner
        from flow_assembler.isolation.isolator import Isolator
        from flow_assembler.isolation.node_maker import NodeMaker

        address, settings, is_abandoned = self._fork_server.address, self._settings, self._abandoned.is_set
        isolator = self.enter_context(closing(Isolator(address, settings, None, is_abandoned, self._preloads)))
        dry_runner = self.enter_context(closing(DryRunner(address, settings, self._preloads, is_abandoned)))
        node_maker = NodeMaker(address, settings)

        def construct(trial: Trial) -> dict[str, Construction]:
            self.start()
            return isolator.construct(trial, "", JobClock(settings))

        def make_node(wish: NodeWish) -> Json | None:
            self.start()
            return node_maker(wish)

        return Children(construct, dry_runner if self._dry_run else None, make_node)
