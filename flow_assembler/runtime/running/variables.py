"""Global variables in a run outside Langflow, where lfx has no database to ask."""

import logging
from collections.abc import Iterator
from typing import Any

from lfx.interface.initialize import loading
from lfx.services.database.service import NoopDatabaseService
from lfx.services.deps import get_db_service, get_settings_service
from lfx.services.schema import ServiceType
from lfx.utils.env_var_security import safe_getenv

from flow_assembler.model.diagnostics import label, quote
from flow_assembler.model.graph import Json
from flow_assembler.model.usage import variable_name
from flow_assembler.runtime.releases import ignores_request_variable
from flow_assembler.runtime.running.run_scope import has_service

logger = logging.getLogger(__name__)

_FROM_ENVIRONMENT = "set it in the environment and pass `read_environment=True`."
_NO_VALUE = "which has no value", f"Give it to `restore` in `variables`, or {_FROM_ENVIRONMENT}"
_PROTECTED = "but lfx protects the field from `variables`", f"Instead, {_FROM_ENVIRONMENT}"


def warn_of_unset(vertex: Any) -> None:
    """lfx's own warning is below the level at which it logs by default."""
    for fault in _unset(vertex):
        logger.warning("%r", fault, extra={"action": "variable_unset"})


async def prepare_params(vertex: Any, params: Json) -> None:
    """What lfx does with a vertex's variables only if it has a database."""
    if not vertex.load_from_db_fields or _has_database():
        return
    if not get_settings_service().settings.fallback_to_env_var and (fault := next(_unset(vertex), None)):
        raise ValueError(fault)
    for name in vertex.load_from_db_fields:
        if name.startswith("table:"):
            table = name.removeprefix("table:")
            await loading.update_table_params_with_load_from_db_fields(vertex.custom_component, params, table)


def _unset(vertex: Any) -> Iterator[str]:
    """A sentence for each field that is bound to a variable with no value."""
    context = vertex.graph.context
    for field in vertex.load_from_db_fields:
        if not isinstance(name := vertex.raw_params.get(field), str) or not name:
            continue
        is_given = name in context.get("request_variables", ())
        if is_given and not ignores_request_variable(type(vertex.custom_component).__name__, field):
            continue
        if (not context.get("no_env_fallback") and safe_getenv(name)) or _has_database():
            continue
        shown = quote(name) if variable_name({"load_from_db": True, "value": name}) else "with a name like a secret"
        subject = f"Field {quote(field)} of {label(vertex.display_name, vertex.id)}"
        cause, cure = _PROTECTED if is_given else _NO_VALUE
        yield f"{subject} is bound to the global variable {shown}, {cause}. {cure}"


def _has_database() -> bool:
    return (
        has_service(ServiceType.DATABASE_SERVICE)
        and not isinstance(get_db_service(), NoopDatabaseService)
        and not get_settings_service().settings.use_noop_database
    )
