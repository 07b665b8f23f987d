"""Has a child make the node of an installed component."""

from contextlib import closing
from pathlib import Path

from cachetools import LRUCache

from flow_assembler.catalog.kernel import protection_for
from flow_assembler.isolation.child_handle import ChildHandle, JobClock
from flow_assembler.isolation.fork_server import Preload, ask_to_preload
from flow_assembler.model.base import clone
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.settings import Settings


class NodeMaker:
    """Not for use by several threads."""

    def __init__(self, address: Path, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._made: LRUCache[bytes, Json | None] = LRUCache(64)

    def __call__(self, wish: NodeWish) -> Json | None:
        """None if the component does not load."""
        if protection_for(self._settings) == "trusted-source-only":  # Some components run a value as code.
            wish = NodeWish(code=wish.code, is_tool=wish.is_tool)
        if (key := wish.to_json()) not in self._made:
            self._made[key] = self._make(wish)
        node: Json | None = clone(self._made[key])
        return node

    def _make(self, wish: NodeWish) -> Json | None:
        with closing(ChildHandle(self._address, self._settings)) as child:
            try:
                node, modules = child.make_node(wish, JobClock(self._settings))
            except (TimeoutError, EOFError):
                return None
        if modules:
            ask_to_preload(self._address, Preload([wish.code], modules))
        return node
