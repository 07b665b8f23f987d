"""The plugin's threads in one Langflow process. They start with the server, and so after any fork."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from sqlalchemy.orm import Session

from flow_assembler.langflow.database import Database, Header
from flow_assembler.langflow.listener import ChangeListener
from flow_assembler.langflow.mirror import Mirror
from flow_assembler.langflow.outbox import Outbox
from flow_assembler.langflow.reconciler import Reconciler
from flow_assembler.langflow.threads import RouteThreads
from flow_assembler.langflow.verdicts import Verdicts, read_verdicts
from flow_assembler.model.base import build_models
from flow_assembler.settings import Settings
from flow_assembler.store import status

_GRACE_AT_EXIT_SECONDS = 2


class Service:
    def __init__(self, settings: Settings, *, has_quick_builds: bool) -> None:
        self.settings, self._has_quick_builds = settings, has_quick_builds

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        """Runs inside Langflow's own, so its database is there. What it wrote before, the first pass finds."""
        build_models()  # Pydantic parses Python while it builds one, which our threads must not.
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
        reconciling = threading.Thread(target=reconciler.work, name="flow-assembler-reconciler", daemon=True)
        reconciling.start()
        try:
            yield
        finally:
            stopping.set()
            listener.stop(Session)
            await asyncio.gather(
                asyncio.to_thread(self._outbox.drain, _GRACE_AT_EXIT_SECONDS),
                asyncio.to_thread(reconciling.join, _GRACE_AT_EXIT_SECONDS),
            )

    async def verdicts(self, headers: Sequence[Header]) -> Verdicts:
        return await self.threads.ask_redis(partial(read_verdicts, headers, self._mirror, self._outbox))
