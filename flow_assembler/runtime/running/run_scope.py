"""What lfx finds while one restored graph is built and run: our policy, our storage and the run's variables.

lfx takes these from services that the whole process shares. Changing them there would let one run decide for all the
others, so a run gets services of its own, through a context variable.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from lfx.services.deps import get_settings_service
from lfx.services.manager import NoFactoryRegisteredError, ServiceManager, get_service_manager
from lfx.services.schema import ServiceType
from lfx.services.storage.local import LocalStorageService
from lfx.services.variable import request_scope
from lfx.services.variable.service import VariableService

from flow_assembler.model.errors import RestoreError
from flow_assembler.runtime.storage import FolderStorage
from flow_assembler.settings import Settings

_own_services: ContextVar[Mapping[ServiceType, Any] | None] = ContextVar("own_services", default=None)
_get_shared = ServiceManager.get


def _get(manager: ServiceManager, service_name: ServiceType, default: Any = None) -> Any:
    own = _own_services.get()
    return own[service_name] if own and service_name in own else _get_shared(manager, service_name, default)


ServiceManager.get = _get


@dataclass(frozen=True)
class RunScope:
    settings: Settings
    variables: dict[str, str] | None = field(default=None, repr=False)
    session_id: str | None = None
    read_environment: bool = False

    @property
    def context(self) -> dict[str, Any]:
        """For the graph's `context`, where lfx looks for the variables of bound fields."""
        given = {} if self.variables is None else {"request_variables": dict(self.variables)}
        return {**given, "no_env_fallback": not self.read_environment}

    @contextmanager
    def entered(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(_own_services.reset, _own_services.set(self._services))
            if self.variables is not None:  # Here lfx looks for those of model providers.
                variables = request_scope.activate_request_variables(self.variables)
                stack.callback(request_scope.reset_request_variables, variables)
            if not self.read_environment:
                fallback = request_scope.activate_no_env_fallback(disabled=True)
                stack.callback(request_scope.reset_no_env_fallback, fallback)
            yield

    @cached_property
    def _services(self) -> dict[ServiceType, Any]:
        """Those that a host such as Langflow provides stay, and its policy is only ever tightened."""
        if (shared := get_settings_service()) is None:
            raise RestoreError(
                "lfx cannot load its settings. Set LANGFLOW_CONFIG_DIR to a folder that this user can write, "
                "and check the other LANGFLOW_ variables."
            )
        changes: dict[str, Any] = {}
        if not self.settings.allow_custom_components:
            changes["allow_custom_components"] = False
        if self.settings.block_code_interpreter_components:
            changes["block_code_interpreter_components"] = True
        if self.settings.restrict_local_file_access:
            changes["restrict_local_file_access"] = True
        # A restricted lfx opens files only under its `config_dir`.
        is_restricted = self.settings.restrict_local_file_access or shared.settings.restrict_local_file_access
        if is_restricted and self.settings.storage_root and not has_service(ServiceType.STORAGE_SERVICE):
            changes["config_dir"] = str(self.settings.storage_root.resolve())

        services = dict(_own_services.get() or {})
        if changes:
            own = services[ServiceType.SETTINGS_SERVICE] = copy.copy(shared)
            own.settings = shared.settings.model_copy(update=changes)
            if "config_dir" in changes:
                services[ServiceType.STORAGE_SERVICE] = LocalStorage(None, own)
        if self.variables is not None and not has_service(ServiceType.VARIABLE_SERVICE):
            services[ServiceType.VARIABLE_SERVICE] = VariableService()
        return services


class LocalStorage(LocalStorageService):
    def resolve_component_path(self, logical_path: str) -> str:
        """lfx's own would put an absolute path under the root too."""
        return FolderStorage(Path(self.data_dir)).resolve_component_path(logical_path)


def has_service(service_type: ServiceType) -> bool:
    """lfx's own getters would log a traceback for each service that is absent."""
    try:
        return get_service_manager().get(service_type) is not None
    except NoFactoryRegisteredError:
        return False
