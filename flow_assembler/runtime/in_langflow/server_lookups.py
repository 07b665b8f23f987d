"""What lfx, in the Langflow that we are loaded in, would look for on behalf of a flow."""

import os
import socket
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from importlib.util import find_spec

from lfx.services.deps import get_settings_service
from lfx.utils.env_var_security import safe_getenv

from flow_assembler.catalog.setup import setup_of
from flow_assembler.runtime.releases import installed_release

# A model cannot be made without these, besides its key.
_ALSO_REQUIRED = {"Azure AI Foundry": ["AZURE_AI_FOUNDRY_ENDPOINT"]}


def setup() -> dict[str, str]:
    return setup_of(get_settings_service().settings, installed_release())


def environment_names() -> list[str]:
    """The variables of the process on which a flow may fall back."""
    return [name for name in list(os.environ) if safe_getenv(name)]


async def provider_variables(providers: Iterable[str]) -> dict[str, list[str]]:
    """The variables that each provider needs, its key first. It is for the event loop, since lfx imports on the way."""
    from lfx.base.models import provider_registry, unified_models

    # Langflow 1.11 has only the mapping.
    key_of = getattr(unified_models, "get_provider_secret_variable_key", None)
    key_of, needed = key_of or unified_models.get_model_provider_variable_mapping().get, {}
    for provider in providers:
        key = key_of(provider)
        if key and provider != "Ollama" and not provider_registry.is_api_key_optional(provider):
            needed[provider] = [key, *_ALSO_REQUIRED.get(provider, ())]
    return needed


async def importable(modules: Iterable[str]) -> set[str]:
    """Imports none of them. It is for the event loop, since another package's finder may."""
    return set(filter(_can_find, modules))


def _can_find(module: str) -> bool:
    if module in sys.modules:
        return sys.modules[module] is not None
    name, *rest = module.split(".")
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    for part in rest:
        # By its last name alone: with the full one, Python would want the parent imported.
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ())) if spec else None
    return spec is not None


def own_url() -> str:
    settings = get_settings_service().settings
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}{settings.root_path}"
