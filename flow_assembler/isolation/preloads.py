"""Decides what the fork server is asked to compile and import, so that later children inherit the work."""

import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from cachetools import LRUCache

from flow_assembler.catalog.components import load_catalog
from flow_assembler.catalog.kernel import protection_for
from flow_assembler.isolation.fork_server import Preload, ask_to_preload
from flow_assembler.model.construction import Trial
from flow_assembler.model.source import Source
from flow_assembler.settings import Settings

_IMPORTED = re.compile(r"^(?:from|import) +([\w.]{1,200})", re.MULTILINE)
_MOST_MODULES = 50_000


class Preloads:
    def __init__(self, address: Path, settings: Settings, *, has_tenants: bool = True) -> None:
        self._address, self._catalog, self._lock = address, load_catalog(settings), threading.Lock()
        # Every tenant's children can read what the fork server holds.
        self._only_trusted = has_tenants and protection_for(settings) != "none"
        self._seen: LRUCache[str, int] = LRUCache(2048)
        self._modules: set[str] = set()
        self._flows = 0
        # Each wish costs a fork. A command has flow after flow, so it can gather them.
        self._wish, self._asked_at, self._pause_seconds = Preload([], []), 0.0, 0 if has_tenants else 2

    def after_constructing(self, trial: Trial, vertex_ids: Iterable[str]) -> None:
        """A source or a module is loaded when it comes a second time. One that fails has still imported much."""
        types = {trial.wanted[key].source_sha256: trial.wanted[key].type for key in vertex_ids}
        with self._lock:
            self._flows += 1
            sources = {sha256: text for each in types.items() for sha256, text in self._preloadable(trial, *each)}
            new = (trial.sources[sha256] for sha256 in types if self._seen.get(sha256, 0) < 2)
            modules = dict.fromkeys(module for text in new for module in _IMPORTED.findall(text))
            for name in (*sources, *modules):
                self._seen[name] = self._seen.get(name, 0) + 1
            texts = [text for sha256, text in sources.items() if self._seen.get(sha256) == 2]
            self._ask(texts, [module for module in modules if self._seen.get(module, 0) > 1])

    def after_running(self, modules: list[str]) -> None:
        with self._lock:
            self._ask([], modules, is_urgent=not self._modules.issuperset(modules))

    def _preloadable(self, trial: Trial, sha256: str, component_type: str) -> list[Source]:
        """The fork server imports what installed code imports, so that code comes along with another release's."""
        own = [Source(sha256, trial.sources[sha256])]
        if self._catalog.is_trusted(sha256):
            return own
        return self._catalog.sources_of(component_type) + ([] if self._only_trusted else own)

    def _ask(self, texts: list[str], modules: list[str], *, is_urgent: bool = False) -> None:
        if self._flows > 1:  # A command that checks one flow would gain nothing.
            room = max(0, _MOST_MODULES - len(self._modules))
            modules = [module for module in dict.fromkeys(modules) if module not in self._modules][:room]
            self._modules.update(modules)
            self._wish = Preload(self._wish.texts + texts, self._wish.modules + modules)
            if any(self._wish) and (is_urgent or time.monotonic() - self._asked_at >= self._pause_seconds):
                ask_to_preload(self._address, self._wish)
                self._wish, self._asked_at = Preload([], []), time.monotonic()
