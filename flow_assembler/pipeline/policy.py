"""Step 2: gives each node its current type name, and decides which code it may run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

from flow_assembler.canonical import join_lines
from flow_assembler.diagnostics import Report, listing, quote
from flow_assembler.pipeline.groups import FlatFlow
from flow_assembler.pipeline.nodes import Node
from flow_assembler.settings import Settings, env_name


class Source(NamedTuple):
    sha256: str
    text: str

    @classmethod
    def of(cls, text: str) -> "Source":
        return cls(hashlib.sha256(text.encode()).hexdigest(), text)


class Catalog(Protocol):
    """What is installed."""

    @property
    def migrations(self) -> Mapping[str, list[str]]:
        """Old type names, each with its successors."""

    @property
    def code_interpreters(self) -> frozenset[str]: ...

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


def apply_policy(flat: FlatFlow, policy: Policy, report: Report) -> dict[str, Program]:
    block_lists = _block_lists(policy)
    digest = cache(Source.of)  # Large flows repeat a few sources many times.
    programs = {}
    for node in [*(group.node for group in flat.groups.values()), *flat.nodes.values()]:
        code = join_lines(node.fields.get("code", {}).get("value"))
        source = digest(code) if isinstance(code, str) and code and not node.is_group else None
        program = Program(_migrate(node, policy.catalog, report), source)
        if blocking := next((each for each in block_lists if each.blocks(node, program, policy.catalog)), None):
            message = f"{node.label}, of type {quote(node.saved_type)}, is blocked here."
            hint = f"Remove the component, or ask the operator about {env_name(blocking.setting)}."
            report.add("blocked-component", message, hint, vertex_id=node.id)
        elif source and not policy.settings.allow_custom_components:
            program = program._replace(source=_trusted_source(node, program.type, source, policy, report))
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

    def blocks(self, node: Node, program: Program, catalog: Catalog) -> bool:
        if node.saved_type in self.names or program.type in self.names:
            return True
        if self.by_display_name and node.display_name in self.names:
            return True
        # Neither another name for the type nor its code under a made-up type gets around the list.
        sources = [program.source, *catalog.sources_of(node.saved_type), *catalog.sources_of(program.type)]
        return any(source and source.sha256 in self.digests for source in sources)


def _block_lists(policy: Policy) -> list[_BlockList]:
    settings, catalog = policy.settings, policy.catalog

    def block(setting: str, names: frozenset[str], *, by_display_name: bool) -> _BlockList:
        renamed = {new[0] for name in names if len(new := catalog.migrations.get(name, [])) == 1}
        digests = frozenset(source.sha256 for name in names for source in catalog.sources_of(name))
        return _BlockList(setting, names | renamed, digests, by_display_name)

    lists = []
    if settings.blocked_components:
        lists.append(block("blocked_components", frozenset(settings.blocked_components), by_display_name=False))
    if settings.block_code_interpreter_components:
        lists.append(block("block_code_interpreter_components", catalog.code_interpreters, by_display_name=True))
    return lists


def _trusted_source(node: Node, current_type: str, saved: Source, policy: Policy, report: Report) -> Source | None:
    installed = policy.catalog.sources_of(current_type) or policy.catalog.sources_of(node.saved_type)
    if saved in installed:
        return saved
    if len(installed) == 1 and policy.settings.substitute_outdated_component_code:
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
