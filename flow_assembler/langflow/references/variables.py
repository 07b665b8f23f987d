"""Global variables: the owner's, those shared with the owner, and the environment's. No value is read."""

from collections import defaultdict
from typing import Any, NamedTuple
from uuid import UUID

from langflow.services.database.models.variable.model import Variable
from langflow.services.deps import get_authorization_service, get_settings_service, get_variable_service
from langflow.services.variable.service import DatabaseVariableService
from sqlalchemy import select

from flow_assembler.langflow.database import Database, rows
from flow_assembler.langflow.references.cases import Asked, owners_of
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import NamedReference, VariableReference
from flow_assembler.model.usage import public_name
from flow_assembler.runtime.in_langflow.server_lookups import environment_names

_PLACE = "Settings > Global Variables"


class Variables(NamedTuple):
    """Names are as `public_name` gives them, and a pair starts with an owner."""

    types: dict[tuple[str, str], str | None]
    applied: dict[tuple[str, str], str]  # For a field's label, the variable that fills it.
    environment: set[str]


async def read_variables(owners: list[UUID]) -> Variables | None:
    """None if they are not in the database, as with Kubernetes' secrets."""
    if not isinstance(get_variable_service(), DatabaseVariableService):
        return None
    found = Variables({}, {}, set(map(public_name, environment_names())))
    query = select(Variable.user_id, Variable.name, Variable.type, Variable.default_fields).where(Variable.value != "")
    for owner, name, kind, labels in await rows(query.where(Variable.user_id.in_(owners)).order_by(Variable.name)):
        found.types[str(owner), public_name(name)] = kind
        found.applied.update({(str(owner), label): name for label in labels or () if isinstance(label, str)})
    return found._replace(types=await _shared_with(owners) | found.types)


async def _shared_with(owners: list[UUID]) -> dict[tuple[str, str], str | None]:
    """Only an authorization plugin shares variables, and Langflow asks it only since the release with this method."""
    service = get_authorization_service()
    if not (hasattr(service, "get_resource_visibility") and await service.is_enabled()):
        return {}
    if not await service.supports_cross_user_fetch():
        return {}
    everyones = await rows(select(Variable.id, Variable.name, Variable.type))
    shared = defaultdict(list)
    for owner in owners:
        scope: Any = await service.get_resource_visibility(
            user_id=owner, resource_type="variable", domain="*", act="read"
        )
        visible, excluded = (set(getattr(scope, name, ())) for name in ("resource_ids", "excluded_resource_ids"))
        for variable_id, name, kind in everyones if scope else ():
            if (scope.all_resources or variable_id in visible) and variable_id not in excluded:
                shared[str(owner), public_name(name)].append(kind)
    return {
        key: kinds[0] for key, kinds in shared.items() if len(kinds) == 1
    }  # Langflow does not choose among several.


def resolve(asked: Asked[VariableReference], database: Database) -> None:
    if not (known := database.run(read_variables(owners_of(asked)))):
        return
    falls_back = get_settings_service().settings.fallback_to_env_var
    for case, each in asked:
        key, bound = (case.header.owner, each.name), f"has a field that is bound to {named(each.name)}"
        if key in known.types:
            if known.types[key] == "Credential" and not each.takes_credential:
                cause = f"{bound}, which is a Credential, and Langflow allows those only in secret fields"
                hint = f"Bind the field to a variable of the type Generic, from {_PLACE}."
                case.add(each.finding("variable-refused", cause, hint, stops_run=each.always_read))
        elif not (falls_back and each.name in known.environment):
            stops_run = each.needed or (each.always_read and not falls_back)
            told = [found for found in case.findings if (found.vertex_id, found.field) == (each.vertex_id, each.field)]
            if not any(found.code == "provider-key-missing" and found.stops_run >= stops_run for found in told):
                hint = f"Add it in {_PLACE}, or choose another.{by_request(each.name) if each.by_request else ''}"
                case.add(
                    each.finding(
                        "variable-missing", f"{bound}, which the flow's owner lacks", hint, stops_run=stops_run
                    )
                )


def apply_to_fields(asked: Asked[NamedReference], database: Database) -> None:
    """Before a run, Langflow fills each empty field whose label is among a variable's "Apply to fields"."""
    known = database.run(read_variables(owners_of(asked)))
    for case, each in asked:
        if known and (case.header.owner, each.name) in known.applied:
            for found in (found for found in case.standing if found.vertex_id == each.vertex_id):
                if found.code == "required-input-missing" and found.field == each.field:
                    case.withdrawn.append(found)
                elif found.code == "dry-run-failed" and found.stops_run:
                    case.withdrawn.append(found)
                    hint = f"{found.hint} The dry run lacked the variable that is applied to {quote(each.name)}."
                    case.add(found.model_copy(update={"stops_run": False, "hint": hint}))


def named(variable: str) -> str:
    return "a variable whose name looks like a key" if variable.startswith("#") else f"the variable {quote(variable)}"


def by_request(variable: str) -> str:
    header = f"X-LANGFLOW-GLOBAL-VAR-{'<name>' if variable.startswith('#') else variable}"
    return f" A request may also supply it, in the header {header}."
