"""The plugin's threads in one Langflow process. They start with the server, and so after any fork."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from flow_assembler.langflow.alerts.sending import Sender
from flow_assembler.langflow.alerts.watch import Watch
from flow_assembler.langflow.database import Database, Header
from flow_assembler.langflow.editor.injection import ScriptInjector
from flow_assembler.langflow.fixing.previews import Preview, Previews
from flow_assembler.langflow.listener import ChangeListener
from flow_assembler.langflow.mirror import Mirror
from flow_assembler.langflow.outbox import Outbox
from flow_assembler.langflow.reconciler import Reconciler
from flow_assembler.langflow.threads import RouteThreads
from flow_assembler.langflow.verdicts.judge import Judge
from flow_assembler.langflow.verdicts.publisher import Publisher
from flow_assembler.langflow.verdicts.verdict import Verdict, Verdicts
from flow_assembler.model.base import build_models
from flow_assembler.runtime.in_langflow import server_lookups
from flow_assembler.settings import Settings
from flow_assembler.store import setups, status
from flow_assembler.store.cache import pointers
from flow_assembler.store.setups import Difference

_GRACE_AT_EXIT_SECONDS = 2


class Service:
    def __init__(self, settings: Settings, *, has_quick_builds: bool) -> None:
        self.settings, self._has_quick_builds = settings, has_quick_builds

    @asynccontextmanager
    async def lifespan(self, app: Any) -> AsyncIterator[None]:
        """Runs inside Langflow's own, so its database is there. What it wrote before, the first pass finds."""
        build_models()  # Pydantic parses Python while it builds one, which our threads must not.
        server_lookups.setup()  # The first call imports, and reads every package's metadata.
        if self._has_quick_builds:
            from flow_assembler.langflow.preloading import preload  # It imports private parts of lfx.

            await preload(self.settings)
        stopping = threading.Event()
        self._mirror = Mirror(self.settings, Database(), lambda change: self._outbox.put(change))
        self.threads = RouteThreads(lambda: self._mirror.run(status.read_activity(self.settings)))
        reconciler = Reconciler(self._mirror, stopping)
        self._outbox = Outbox(self._mirror.apply, self.settings.plugin_retry_seconds, reconciler.request_pass)
        listener = ChangeListener(self._outbox.put)
        listener.listen(Session)
        self._judge = Judge(self._mirror, self._outbox)
        self._previews = Previews(self._mirror)
        sender = Sender(self.settings, stopping)
        publisher = Publisher(self._mirror, self._judge, Watch(self._mirror, sender.put), stopping)
        loops = {"reconciler": reconciler.work, "publisher": publisher.work} | sender.loops
        if self.settings.plugin_editor:
            app.middleware_stack = ScriptInjector(app.middleware_stack)
        threads = [threading.Thread(target=loops[name], name=f"flow-assembler-{name}", daemon=True) for name in loops]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            listener.stop(Session)
            await asyncio.gather(
                asyncio.to_thread(self._outbox.drain, _GRACE_AT_EXIT_SECONDS),
                *(asyncio.to_thread(thread.join, _GRACE_AT_EXIT_SECONDS) for thread in threads),
            )

    async def verdicts(self, headers: Sequence[Header]) -> Verdicts:
        return await self.threads.ask_redis(partial(self._judge.verdicts, headers))

    async def differences(self, environments: set[str]) -> list[Difference]:
        """Between this Langflow and those workers."""
        comparing = setups.compare(self.settings, environments, server_lookups.setup())
        return await self.threads.ask_redis(partial(self._mirror.run, comparing))

    async def previews(self, flows: Sequence[tuple[Header, Verdict]], *, reviewed: bool) -> list[Preview]:
        return await self.threads.ask_redis(partial(self._previews.of, flows, reviewed=reviewed))

    async def fixed_canvas(self, header: Header, digest: str) -> bytes:
        return await self.threads.ask_redis(partial(self._previews.fixed_canvas, header, digest))

    async def last_working(self, header: Header) -> pointers.Working | None:
        reading = pointers.last_working(self.settings, header.flow_id, header.owner)
        return await self.threads.ask_redis(partial(self._mirror.run, reading))
