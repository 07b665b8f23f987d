"""All that differs between the supported releases of lfx. docs/operate/deploying.md describes it for users.

Importing this module does not import lfx, so a process that only runs the pipeline can ask for the `Release`.
"""

import copy
import re
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import Any

from flow_assembler.model.errors import UnsupportedLfxError
from flow_assembler.model.graph import Json
from flow_assembler.model.release import Release

# As in pyproject.toml. Before 1.11.6 lfx loads classes in another way, and does not check whose a file is.
OLDEST, FIRST_UNSUPPORTED = (1, 11, 6), (1, 14)
# The start of the SHA-256 of each class loader that ours has been compared with: `eval.py`, then `validate.py`.
KNOWN_LOADERS = {
    "0ec3e6ba1c8c0fee": "1.11.6 to 1.12.2",
    "6dcf6cfe6b333453": "1.12.3 to 1.12.8",
    "9114f9414a98dbe5": "1.13.0",
}


@cache
def installed_release() -> Release:
    """Raises `UnsupportedLfxError`. Call it before importing the rest of `runtime`, which would fail obscurely."""
    try:
        return release_of(metadata.version("lfx"))
    except metadata.PackageNotFoundError:
        raise _unsupported("lfx is not installed") from None


def release_of(version: str) -> Release:
    number = _number(version)
    if not OLDEST <= number < FIRST_UNSUPPORTED:
        raise _unsupported(f"lfx {version} is installed")
    return Release(
        version=version,
        unknown_field_types=frozenset({"connection_ref"} if number < (1, 13) else ()),
        substitutes_outdated_code=number >= (1, 12),
        chooses_class_by_type=number >= (1, 13),
        restricts_local_files=number >= (1, 12, 3),
    )


def preferred_class_name(vertex: Any) -> str | None:
    """The class that lfx looks for in a vertex's source. None if it takes the first."""
    if not installed_release().chooses_class_by_type:
        return None
    from lfx.interface.initialize.loading import _component_class_name

    name: str = _component_class_name(vertex)
    return name


def storage_replacement(code: str) -> type | None:
    """The installed class that lfx runs in place of an old Knowledge or Memory source."""
    if not _is_at_least(1, 13):
        return None
    from lfx.custom.legacy_storage_compat import resolve_shipped_storage_component

    replacement: type | None = resolve_shipped_storage_component(code)
    return replacement


def blocked_by_catalog() -> frozenset[str]:
    """The component types that the catalog policy of this Langflow process blocks."""
    if not _is_at_least(1, 12):
        return frozenset()
    from lfx.services.deps import get_catalog_policy_service

    return frozenset(get_catalog_policy_service().snapshot.blocked_component_keys)


def check_anonymous_run(user_id: Any, flow: Json) -> None:
    """lfx's checks while it builds a public flow for a visitor. Earlier releases leave them to Langflow's routes."""
    if _is_at_least(1, 12, 4):
        from lfx.services.authorization import PUBLIC_ANONYMOUS_ACTOR_ID
        from lfx.utils.flow_validation import revalidate_public_executable_flow

        if str(user_id) == str(PUBLIC_ANONYMOUS_ACTOR_ID):
            revalidate_public_executable_flow(flow)


def tweak_refusals() -> tuple[type[Exception], ...]:
    """What `process_tweaks` raises for a tweak that is not allowed. lfx 1.11 skips that tweak instead."""
    if not _is_at_least(1, 12):
        return ()
    from lfx.exceptions.tweaks import TweakRefusedError

    return (TweakRefusedError,)


def ignores_request_variable(class_name: str, field: str) -> bool:
    """Whether lfx keeps a request's variables out of this field. It began to during 1.12."""
    from lfx.interface.initialize import loading

    is_protected = getattr(loading, "is_protected_tweak_field", None)
    return bool(is_protected and is_protected(class_name, field))


@cache
def graph_class() -> Any:
    """lfx's `Graph`. For 1.11, it gains what we use of the later ones: building without components, and copying."""
    from lfx.graph import Graph

    if _is_at_least(1, 12):
        return Graph

    class BackportedGraph(Graph):
        _instantiate_components_on_initialize = True  # For a loop's body, which starts as a graph of lfx's own.

        def __init__(self, *arguments: Any, instantiate_components: bool = True, **options: Any) -> None:
            self._instantiate_components_on_initialize = instantiate_components
            super().__init__(*arguments, **options)

        def _instantiate_components_in_vertices(self) -> None:
            if self._instantiate_components_on_initialize:
                super()._instantiate_components_in_vertices()

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:
            """1.11's own copy loses the user, and starts from nodes that a run may have changed."""
            return self._copy_graph(memo)

        def _copy_graph(self, memo: dict[int, Any], *, before_initialize: Callable[[Any], None] | None = None) -> Any:
            kept = {name: getattr(self, name) for name in ("flow_id", "flow_name", "description", "user_id")}
            copied = type(self)(**kept, instantiate_components=self._instantiate_components_on_initialize)
            copied.source_flow_id = self.source_flow_id
            if before_initialize:
                before_initialize(copied)
            copied.add_nodes_and_edges(**copy.deepcopy(self.raw_graph_data, memo))
            return copied

    return BackportedGraph


@cache
def _is_at_least(*number: int) -> bool:
    return _number(installed_release().version) >= number


def _number(version: str) -> tuple[int, ...]:
    """A pre-release counts as the release that it leads to."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _unsupported(fact: str) -> UnsupportedLfxError:
    oldest, limit = (".".join(map(str, number)) for number in (OLDEST, FIRST_UNSUPPORTED))
    return UnsupportedLfxError(
        f"{fact}, but this flow-assembler needs lfx>={oldest},<{limit}. "
        "Install a Langflow in that range, or a flow-assembler that supports yours."
    )
