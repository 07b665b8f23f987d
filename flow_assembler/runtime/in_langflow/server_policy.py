"""Asks the Langflow that we are loaded in what it would let a user build. No flow's code runs here."""

import hashlib
from typing import NamedTuple

from lfx.services.deps import get_settings_service
from lfx.utils import flow_validation

from flow_assembler.model.errors import LangflowError
from flow_assembler.model.graph import Json
from flow_assembler.runtime.releases import blocked_by_catalog


class Rules(NamedTuple):
    """What restricts one user's builds just now."""

    admin_only: bool
    custom_components_off: bool
    interpreters_blocked: bool
    blocked_types: tuple[str, ...]

    @property
    def name(self) -> str:
        """Empty if nothing is restricted."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12] if any(self) else ""


class BuildRefusedError(Exception):
    """Langflow gives its reason in words alone."""

    @property
    def by_catalog(self) -> bool:
        return "catalog policy blocks" in self._reason

    @property
    def runs_its_input(self) -> bool:
        return "code-execution components" in self._reason

    @property
    def _reason(self) -> str:
        return ":".join(str(self).split(":")[:2])  # The components' names follow, and are the author's text.


def rules_for(*, is_superuser: bool) -> Rules:
    settings = get_settings_service().settings
    return Rules(
        admin_only=flow_validation.admin_only_build_required(is_superuser=is_superuser),
        custom_components_off=not settings.allow_custom_components,
        interpreters_blocked=settings.block_code_interpreter_components,
        blocked_types=tuple(sorted(blocked_by_catalog())),
    )


async def load_registry() -> None:
    """`permitted` goes by Langflow's list of its components, which it may not have read yet."""
    await flow_validation.ensure_component_hash_lookups_loaded(force=True)


async def permitted(data: Json, *, is_superuser: bool) -> Json:
    """What Langflow would build from this canvas. It may have put its own code in place of the saved code.

    It is for the event loop, where Langflow asks the same, since lfx imports modules on the way.
    """
    try:
        return flow_validation.prepare_flow_build_for_user_from_cache(data, is_superuser=is_superuser) or data
    except flow_validation.CustomComponentValidationError as error:
        if str(error) == flow_validation.INITIALIZING_COMPONENT_TEMPLATES_MESSAGE:
            raise LangflowError("Langflow has not read its components yet.") from None
        raise BuildRefusedError(str(error)) from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise BuildRefusedError("The flow is too malformed to be checked.") from None
