"""Compiles ahead, in one Langflow process, the sources that its next runs are likely to need."""

import threading
from collections.abc import Mapping
from contextlib import suppress

from cachetools import LRUCache

from flow_assembler.catalog.packages import provider_modules_among
from flow_assembler.model.outcomes import Event
from flow_assembler.runtime import ahead, quick_builds
from flow_assembler.settings import Settings
from flow_assembler.store import cache, warm_sources
from flow_assembler.store.connections import Connection

_EVENTS_AT_START = 500
_EVENTS_AT_ONCE = 50
_LONGEST_SOURCE = 300_000
# Half of what the compiler keeps, so that one round of warming never pushes out all that is in use.
_MOST_CHARACTERS = 4_000_000
_RETRY_SECONDS = 2


class Warmer:
    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self._settings, self._stopping = settings, stopping
        self._run = Connection(settings, patience=0).run
        self._seen = LRUCache[str, bool](2000)

    def work(self) -> None:
        ahead.prepare_runs()
        ahead.spare_the_collector()
        position = None
        while not self._stopping.is_set():
            # Without Redis, runs compile what they need. The reconciler has logged the cause.
            with suppress(Exception):
                position = self._start() if position is None else self._follow(position)
                continue
            self._stopping.wait(_RETRY_SECONDS)

    def _start(self) -> bytes:
        position, events = self._run(warm_sources.newest_events(self._settings, _EVENTS_AT_START))
        self._warm(self._run(warm_sources.recently_used(self._settings)), events)
        ahead.spare_the_collector()
        return position

    def _follow(self, position: bytes) -> bytes:
        if used := quick_builds.take_used():
            self._run(warm_sources.record_use(self._settings, used))
        position, events = self._run(warm_sources.events_after(self._settings, position, _EVENTS_AT_ONCE))
        self._warm({}, events)
        return position

    def _warm(self, first: Mapping[str, str], events: list[Event]) -> None:
        room = _MOST_CHARACTERS
        for digest, key in {**first, **self._run(warm_sources.sources_of(self._settings, events))}.items():
            if room <= 0 or self._stopping.is_set():
                break
            if digest not in self._seen and (text := self._run(cache.read_source(key, _LONGEST_SOURCE))):
                self._seen[digest] = True
                room -= len(text)
                ahead.compile_ahead(text, self._settings, was_run=digest in first)
        for module in provider_modules_among({name for event in events if event.uses for name in event.uses.packages}):
            ahead.import_provider(module)
