"""The models that are chosen in a component."""

from collections.abc import Iterator
from typing import NamedTuple

from flow_assembler.catalog.packages import provider_module
from flow_assembler.model.graph import Json
from flow_assembler.model.redaction import is_secret

# A provider's own component names its model in a text field.
_NAME_FIELDS = ("model_name", "model", "model_id")


class ChosenModel(NamedTuple):
    field: str
    name: str
    provider: str | None = None
    module: str | None = None  # What lfx will import for the provider.


def chosen_models(fields: Json, params: Json) -> Iterator[ChosenModel]:
    for name, field in fields.items():
        if (field.get("type") == "model" or name in _NAME_FIELDS) and name in params:
            match params[name].get("value"):
                case [{"name": str(model), "provider": str(provider)}, *_]:
                    module = provider_module(provider, embeds=field.get("model_type") == "embedding")
                    yield ChosenModel(name, model, provider, module)
                case [{"name": str(model)}, *_] | str(model) if model not in ("", "connect_other_models"):
                    if not (field.get("load_from_db") or is_secret(field)):
                        yield ChosenModel(name, model)
