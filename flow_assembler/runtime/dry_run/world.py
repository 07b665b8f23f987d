"""What a dry run finds in place of Langflow's services and of the server's machine."""

import asyncio
import copy
import ipaddress
import os
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from lfx.custom import validate
from lfx.log.logger import configure
from lfx.services.database.service import NoopDatabaseService
from lfx.services.manager import NoFactoryRegisteredError, ServiceManager, get_service_manager
from lfx.services.schema import ServiceType
from lfx.services.session import NoopSession
from lfx.services.settings.factory import SettingsServiceFactory
from lfx.services.variable.service import VariableService

from flow_assembler.model.stand_ins import FLOW_ID, SAMPLE, variable_stand_in
from flow_assembler.runtime.dry_run.contacts import Contacts
from flow_assembler.runtime.dry_run.models import replace_models
from flow_assembler.runtime.running.run_scope import LocalStorage

# lfx looks a name up before it lets a component connect, and refuses a private address. Nothing ever connects here.
_PUBLIC_ADDRESS = "93.184.215.14"
_NEEDED_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET)$")
_UPLOADS = {".csv": f'text\n"{SAMPLE}"\n', ".json": f'{{"text": "{SAMPLE}"}}', ".yaml": "text: x", ".yml": "text: x"}


@contextmanager
def stand_in_world(folder: Path, contacts: Contacts) -> Iterator[None]:
    """For the whole process, and all its threads."""
    with ExitStack() as stack:
        _replace_services(stack, folder, contacts)
        _replace_machine(stack, contacts)
        replace_models(stack, contacts)
        stack.enter_context(patch.dict(vars(validate)))  # Here lfx keeps the modules that components import.
        yield


def upload(folder: Path, logical_path: str) -> None:
    """A file of a kind that is not text fails to be read, so its vertex is not reached."""
    (folder / FLOW_ID).mkdir(exist_ok=True)
    (folder / logical_path).write_text(_UPLOADS.get(Path(logical_path).suffix, SAMPLE))


@cache
def _settings_service() -> Any:
    configure(log_level="CRITICAL")  # Drawing a failure's traceback takes longer than the run.
    return SettingsServiceFactory().create()


def _replace_services(stack: ExitStack, folder: Path, contacts: Contacts) -> None:
    class Variables(VariableService):
        async def get_variable(self, name: str, *_: Any, **__: Any) -> str | None:
            contacts.peek()
            contacts.now.code_peeked |= not _NEEDED_VARIABLE.search(name) and not name.isupper()
            return variable_stand_in(name) if _NEEDED_VARIABLE.search(name) else None

    def create(manager: Any, name: Any, default: Any = None) -> None:
        """Langflow's own getters bring a factory, which lfx's do not."""
        if name == "connection_resolver_service":  # lfx's own would refuse a run that has no user.
            contacts.lack("database")
        try:
            create_own(manager, name)
        except NoFactoryRegisteredError:
            if default:
                contacts.lack("database")
            manager.services[name] = None

    async def query(*_: Any, **__: Any) -> Any:
        contacts.lack("database")

    async def earlier_messages(*_: Any, **__: Any) -> list[Any]:
        contacts.peek()
        return []

    settings = copy.copy(_settings_service())
    settings.settings = settings.settings.model_copy(update={"config_dir": str(folder)})
    services = {
        ServiceType.SETTINGS_SERVICE: settings,
        ServiceType.STORAGE_SERVICE: LocalStorage(None, settings),
        ServiceType.VARIABLE_SERVICE: Variables(),
        ServiceType.DATABASE_SERVICE: NoopDatabaseService(),
    }
    manager, create_own = get_service_manager(), ServiceManager._create_service
    if not manager.are_factories_registered():  # Or Langflow's first getter would register all of Langflow's.
        manager.register_factories(manager.get_factories())
    stack.enter_context(patch.dict(manager.services, services))
    with suppress(ImportError, AttributeError):  # Since 1.12 lfx reads every package's metadata, for other executors.
        stack.enter_context(patch("lfx.services.executor.service.entry_points", lambda **_: []))
    stack.enter_context(patch.object(ServiceManager, "_create_service", create))
    stack.enter_context(patch.multiple(NoopSession, exec=query, execute=query, get=query, query=earlier_messages))


def _replace_machine(stack: ExitStack, contacts: Contacts) -> None:
    sleep = asyncio.sleep

    def look_up(host: Any, port: Any, *_: Any, **__: Any) -> list[Any]:
        try:
            address = str(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host))
        except ValueError:
            address = _PUBLIC_ADDRESS
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port or 0))]

    def peeking(ask: Callable[..., Any]) -> Callable[..., Any]:
        def answer(*arguments: Any, **options: Any) -> Any:
            found = ask(*arguments, **options)
            if found is not True:
                contacts.peek()
            return found

        return answer

    replacements = [
        (socket, "getaddrinfo", look_up),
        *((socket.socket, name, lambda *_: contacts.lack("network")) for name in ("connect", "connect_ex", "sendto")),
        (time, "sleep", lambda _seconds: None),
        (asyncio, "sleep", lambda _seconds, result=None: sleep(0, result)),
        # Each HTTP client reads all certificate authorities, which takes longer than the rest of a simple run.
        (ssl.SSLContext, "load_verify_locations", lambda *_, **__: None),
        (ssl.SSLContext, "load_default_certs", lambda *_, **__: None),
        # Python has no audit event for these.
        *((os.path, name, peeking(getattr(os.path, name))) for name in ("exists", "isfile", "isdir")),
        *((Path, name, peeking(getattr(Path, name))) for name in ("exists", "is_file", "is_dir")),
        (os, "getcwd", peeking(os.getcwd)),
    ]
    for owner, name, replacement in replacements:
        stack.enter_context(patch.object(owner, name, replacement))
