"""Step 2: gives each node its current type name, and decides which code it may run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

from flow_assembler.flows.canonical import join_lines
from flow_assembler.model.diagnostics import Report, listing, quote
from flow_assembler.model.release import Release
from flow_assembler.model.source import Source
from flow_assembler.pipeline.groups import FlatFlow
from flow_assembler.pipeline.nodes import Node
from flow_assembler.settings import Settings, env_name

# The type that the editor gives an author's own component.
BLANK_TYPE = "CustomComponent"


class Catalog(Protocol):
    """What is installed."""

    @property
    def migrations(self) -> Mapping[str, list[str]]:
        """Old type names, each with its successors."""

    @property
    def code_interpreters(self) -> frozenset[str]: ...

    @property
    def protected_fields(self) -> Mapping[str, set[str]]:
        """For each component type that has some, the fields that a run may not set."""

    def sources_of(self, component_type: str) -> list[Source]: ...

    def is_trusted(self, sha256: str) -> bool: ...


@dataclass(frozen=True)
class Policy:
    settings: Settings
    catalog: Catalog


class Program(NamedTuple):
    """What a node runs as."""

    type: str
    source: Source | None
    is_replaced: bool = False


def apply_policy(flat: FlatFlow, policy: Policy, release: Release, report: Report) -> dict[str, Program]:
    blocking = BlockLists(policy).setting_against
    digest = cache(Source.of)  # Large flows repeat a few sources many times.
    programs = {}
    for node in [*(group.node for group in flat.groups.values()), *flat.nodes.values()]:
        code = join_lines(node.fields.get("code", {}).get("value"))
        source = digest(code) if isinstance(code, str) and code and not node.is_group else None
        program = Program(_migrate(node, policy.catalog, report), source)
        if setting := blocking({node.saved_type, program.type}, node.display_name, source.sha256 if source else None):
            message = f"{node.label}, of type {quote(node.saved_type)}, is blocked here."
            hint = f"Remove the component, or ask the operator about {env_name(setting)}."
            report.add("blocked-component", message, hint, vertex_id=node.id)
        elif source and not policy.settings.allow_custom_components:
            trusted = _trusted_source(node, program.type, source, policy, release, report)
            program = Program(program.type, trusted, is_replaced=trusted not in (None, source))
        programs[node.id] = program
    return programs


def _migrate(node: Node, catalog: Catalog, report: Report) -> str:
    saved_type = node.saved_type
    successors = catalog.migrations.get(saved_type)
    if not successors or node.saved.get("type") not in ("genericNode", None):
        return saved_type
    if len(successors) > 1:
        message = f"The type {quote(saved_type)} of {node.label} could mean {listing(successors)}."
        hint = "Set the node's `data.type` to the one that you mean."
        report.add("component-name-ambiguous", message, hint, vertex_id=node.id)
        return saved_type
    message = f"The type {quote(saved_type)} of {node.label} is now {quote(successors[0])}."
    report.add("component-migrated", message, vertex_id=node.id)
    return successors[0]


class _BlockList(NamedTuple):
    setting: str
    names: frozenset[str]
    digests: frozenset[str]
    by_display_name: bool


class BlockLists:
    def __init__(self, policy: Policy) -> None:
        settings, self._catalog = policy.settings, policy.catalog
        self._lists: list[_BlockList] = []
        if settings.blocked_components:
            self._add("blocked_components", frozenset(settings.blocked_components), by_display_name=False)
        if settings.block_code_interpreter_components:
            self._add("block_code_interpreter_components", self._catalog.code_interpreters, by_display_name=True)

    def setting_against(self, types: set[str], display_name: str, source_sha256: str | None) -> str | None:
        """The setting that blocks a component known by these types, if one does."""
        for each in self._lists:
            if types & each.names or (each.by_display_name and display_name in each.names):
                return each.setting
            # Neither another name for the type nor its code under a made-up type gets around the list.
            if source_sha256 in each.digests or self._digests(types) & each.digests:
                return each.setting
        return None

    def _add(self, setting: str, names: frozenset[str], *, by_display_name: bool) -> None:
        renamed = {new[0] for name in names if len(new := self._catalog.migrations.get(name, [])) == 1}
        self._lists.append(_BlockList(setting, names | renamed, self._digests(names), by_display_name))

    def _digests(self, types: Iterable[str]) -> frozenset[str]:
        return frozenset(source.sha256 for name in types for source in self._catalog.sources_of(name))


def _trusted_source(
    node: Node, current_type: str, saved: Source, policy: Policy, release: Release, report: Report
) -> Source | None:
    installed = policy.catalog.sources_of(current_type) or policy.catalog.sources_of(node.saved_type)
    if saved in installed:
        return saved
    if installed == policy.catalog.sources_of(BLANK_TYPE):
        installed = []  # The blank component is no newer version of what an author made of it.
    if len(installed) == 1 and policy.settings.substitute_outdated_component_code and release.substitutes_outdated_code:
        message = f"{node.label} runs the installed code of {quote(current_type)}, not the code saved in the flow."
        hint = "Update the component in Langflow to see the code that runs."
        report.add("component-updated", message, hint, vertex_id=node.id, field="code")
        return installed[0]
    if policy.catalog.is_trusted(saved.sha256):
        return saved
    remedy = "Update the component in Langflow" if installed else "Use a shipped component"
    report.add(
        "custom-code-forbidden",
        f"{node.label} holds code that is not installed here, and custom components are off.",
        f"{remedy}, or ask the operator to put this code under LANGFLOW_COMPONENTS_PATH "
        f"or to set {env_name('allow_custom_components')}.",
        vertex_id=node.id,
        field="code",
    )
    return None
