"""Model providers. A key comes from the component's field, or else from the provider's own variable."""

from flow_assembler.langflow.database import Database
from flow_assembler.langflow.references.cases import Asked, owners_of
from flow_assembler.langflow.references.variables import by_request, named, read_variables
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import ProviderReference
from flow_assembler.model.usage import public_name
from flow_assembler.runtime.in_langflow.server_lookups import provider_variables


def resolve(asked: Asked[ProviderReference], database: Database) -> None:
    required = database.run(provider_variables({each.name for _, each in asked}))
    if not (known := database.run(read_variables(owners_of(asked)))):
        return

    def has(owner: str, variable: str | None) -> bool:
        """For a provider, lfx reads the environment whatever LANGFLOW_FALLBACK_TO_ENV_VAR says."""
        return (owner, variable) in known.types or variable in known.environment

    for case, each in asked:
        owner, variables = case.header.owner, required.get(each.name, [])
        has_own_key = has(owner, each.variable) or (owner, each.key_label) in known.applied
        if lacking := [name for name in variables[has_own_key:] if not has(owner, public_name(name))]:
            cause = f"uses a model of {quote(each.name)}, but the flow's owner lacks {' and '.join(lacking)}"
            hint = "Set the provider up in Settings > Model Providers, or choose another model."
            if each.variable and not has_own_key:
                cause += f" and {named(each.variable)}, to which its key is bound" * (each.variable not in lacking)
                hint += by_request(each.variable) if each.variable == each.variable.upper() else ""
            case.add(each.finding("provider-key-missing", cause, hint, stops_run=each.needed))
