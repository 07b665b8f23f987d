"""The installed components: their names, old and new, and their source. Each part is read when first needed."""

import ast
import logging
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from flow_assembler.catalog import installation
from flow_assembler.model.graph import Json
from flow_assembler.model.source import Source
from flow_assembler.pipeline.policy import BLANK_TYPE, Policy
from flow_assembler.settings import Settings

logger = logging.getLogger(__name__)

# Types that were renamed before lfx kept a table of such changes.
_EARLY_NAMES = {
    "Prompt": "Prompt Template",
    "parser": "ParserComponent",
    "TavilyAISearch": "TavilySearchComponent",
    "TavilySearchToolComponent": "TavilySearchComponent",
}


class Installed(NamedTuple):
    name: str
    class_name: str
    display_name: str | None
    bundle: str
    source: Source
    component: Json  # As the editor would save it in `data.node`. Empty unless it is in lfx itself.


@lru_cache(maxsize=8)
def load_policy(settings: Settings) -> Policy:
    return Policy(settings, load_catalog(settings))


@lru_cache(maxsize=8)
def load_catalog(settings: Settings) -> "InstalledCatalog":
    return InstalledCatalog(settings)


class InstalledCatalog:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def migrations(self) -> Mapping[str, list[str]]:
        table = installation.lfx_data("extension/migration/migration_table.json")
        successors = {entry["name"]: entry["candidates"] for entry in table["ambiguous_bare_names"]}
        for entry in table["entries"]:
            old = entry.get("bare_class_name") or entry.get("import_path") or entry["legacy_slot"]
            successors[old] = [entry["target"]]
        return successors

    @cached_property
    def code_interpreters(self) -> frozenset[str]:
        return frozenset(self._guards[0])

    @cached_property
    def protected_fields(self) -> Mapping[str, set[str]]:
        interpreters, their_fields, others = self._guards
        return {**others, **{name: their_fields | others.get(name, set()) for name in interpreters}}

    @cached_property
    def _guards(self) -> list[Any]:
        names = "CODE_EXECUTION_COMPONENT_TYPES", "CODE_EXECUTION_FIELD_NAMES", "PROTECTED_TWEAK_FIELDS_BY_COMPONENT"
        return installation.lfx_constants("utils/flow_validation.py", *names)

    @property
    def shipped(self) -> list[Source]:
        """The source of each component in lfx itself."""
        return [entry.source for entry in self._index]

    def sources_of(self, component_type: str) -> list[Source]:
        exact, aliases = self._by_name
        name = _EARLY_NAMES.get(component_type, component_type)
        if name.startswith("ext:"):
            slot = name.partition("@")[0]
            return exact.get(slot) or aliases.get(slot.rpartition(":")[2], [])
        return exact.get(name) or aliases.get(name, [])

    @cached_property
    def names_in_scope(self) -> frozenset[str]:
        """What lfx lets every component use without importing it."""
        return installation.lfx_globals("custom/validate.py") | installation.lfx_default_imports()

    def entry_of(self, component_type: str) -> Installed | None:
        """The component in lfx itself that `lfx upgrade` compares a node of this type with."""
        return self._entries.get(component_type)

    def successor_of(self, component_type: str, code: str) -> Installed | None:
        """The installed component of which this code is a version, under the type that the editor now gives it."""
        if component_type == BLANK_TYPE:
            return None
        slot = component_type.partition("@")[0]
        if not (entry := self.entry_of(component_type) or self._by_class.get(component_type)):
            fitting = (each for each in self._added if slot in (each.name, f"ext:{each.bundle}:{each.class_name}"))
            if entry := next(fitting, None):
                slots = [component_type] if slot.startswith("ext:") else self.migrations.get(entry.class_name, [])
                entry = entry._replace(name=slots[0]) if len(slots) == 1 else entry
        return entry if entry and f"class {entry.class_name}(" in code else None

    @cached_property
    def _by_class(self) -> dict[str, Installed]:
        return {entry.class_name: entry for entry in self._index}

    def is_shipped(self, sha256: str) -> bool:
        return sha256 in self._shipped_digests

    def is_trusted(self, sha256: str) -> bool:
        return self.is_shipped(sha256) or sha256 in self._added_digests

    @cached_property
    def _index(self) -> list[Installed]:
        return [
            Installed(
                name,
                component["metadata"]["module"].rpartition(".")[2],
                component.get("display_name"),
                category,
                Source.of(component["template"]["code"]["value"]),
                component,
            )
            for category, components in installation.lfx_data("_assets/component_index.json")["entries"]
            for name, component in components.items()
        ]

    @cached_property
    def _entries(self) -> dict[str | None, Installed]:
        by_name: dict[str | None, Installed] = {entry.name: entry for entry in self._index}
        early = {old: by_name[new] for old, new in _EARLY_NAMES.items() if new in by_name}
        return {entry.display_name: entry for entry in reversed(self._index)} | early | by_name

    @cached_property
    def _added(self) -> list[Installed]:
        paths = [*installation.bundle_files(), *installation.operator_files(self._settings)]
        return [entry for path in paths for entry in _read_entries(path)]

    @cached_property
    def _shipped_digests(self) -> frozenset[str]:
        return frozenset(source.sha256 for source in self.shipped)

    @cached_property
    def _added_digests(self) -> frozenset[str]:
        return frozenset(entry.source.sha256 for entry in self._added)

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[Source]], dict[str, list[Source]]]:
        """Sources by a component's own names, and by the looser names that saved flows also use."""
        exact: dict[str, list[Source]] = {}
        aliases: dict[str, list[Source]] = {}
        for entry in [*self._index, *self._added]:
            own = [entry.name, f"ext:{entry.bundle}:{entry.class_name}"]
            loose = [entry.class_name, entry.class_name.removesuffix("Component"), entry.display_name]
            for table, names in ((exact, own), (aliases, loose)):
                for name in filter(None, names):
                    if entry.source not in table.setdefault(name, []):
                        table[name].append(entry.source)
        return exact, aliases


def _read_entries(path: Path) -> Iterator[Installed]:
    """Finds a file's components without running it."""
    try:
        source = Source.of(path.read_text(encoding="utf-8-sig"))
        tree = ast.parse(source.text)
    except (OSError, ValueError, SyntaxError) as error:
        logger.warning("Skipped the component file %r: %s", str(path), error, extra={"action": "catalog_skip"})
        return
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and node.bases:
            name = class_constant(node, "name") or node.name
            yield Installed(name, node.name, class_constant(node, "display_name"), path.parent.name, source, {})


def class_constant(owner: ast.ClassDef, name: str) -> str | None:
    for statement in owner.body:
        match statement:
            case ast.Assign([ast.Name(target)], ast.Constant(str(text))) if target == name:
                return text
            case ast.AnnAssign(ast.Name(target), _, ast.Constant(str(text))) if target == name:
                return text
    return None
