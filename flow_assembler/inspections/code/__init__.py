"""What a component's source shows without being run. Each source is read once, and only the result is kept."""

import ast
import re
import threading
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache, cached

from flow_assembler.catalog.components import InstalledCatalog
from flow_assembler.catalog.packages import is_third_party
from flow_assembler.inspections.code.certain import CertainImport, method_imports
from flow_assembler.inspections.code.classes import ComponentClass, component_classes
from flow_assembler.inspections.code.names import UndefinedName, undefined_names
from flow_assembler.inspections.code.statements import Skipped, bound_by, is_run, skipped_statements
from flow_assembler.model import syntax
from flow_assembler.model.source import Source

# Unlike a child, this process has no limit on memory, and a syntax tree is many times the size of its source.
_LONGEST_SOURCE = 500_000
_MOST_IMPORTS = 20
_BRANCHES = (".stop(", "exclude_branch", "mark_branch")
_FORMATS_PROMPT = re.compile(r"Message\.from_template\w*\((template_format=template_format, )?\*\*self\._attributes\)")


class SourceFacts(NamedTuple):
    branches: bool = False  # It can switch off the components that follow it.
    formats_prompt: bool = False  # As the Prompt Template does: its `template`, with all its parameters.
    modules: frozenset[str] = frozenset()  # The third-party modules that it needs.
    imported: frozenset[str] = frozenset()  # The names that its top-level imports bind.
    # The rest is left empty for the source that lfx ships.
    classes: tuple[ComponentClass, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    undefined: tuple[UndefinedName, ...] = ()
    method_imports: tuple[CertainImport, ...] = ()


@cached(LRUCache(4096), key=lambda source, _: source.sha256, lock=threading.Lock())
def read_source(source: Source, catalog: InstalledCatalog) -> SourceFacts:
    text = source.text
    facts = SourceFacts(
        branches=any(call in text for call in _BRANCHES),
        formats_prompt=text.count("self._attributes") == 1 and bool(_FORMATS_PROMPT.search(text)),
    )
    if len(text) > _LONGEST_SOURCE:
        return facts
    try:
        tree = syntax.parse(text)
        imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        facts = facts._replace(modules=_modules(imports), imported=frozenset(bound_by(imports)))
        return facts if catalog.is_shipped(source.sha256) else _with_faults(facts, text, tree, catalog)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return facts  # Constructing the component says why.


def _modules(imports: list[ast.Import | ast.ImportFrom]) -> frozenset[str]:
    modules: list[str] = []
    for statement in imports:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif statement.module and not statement.level:  # A relative import names no package.
            modules += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return frozenset(filter(is_third_party, modules))


def _with_faults(facts: SourceFacts, text: str, tree: ast.Module, catalog: InstalledCatalog) -> SourceFacts:
    kept = [statement for statement in tree.body if is_run(statement)]
    undefined = undefined_names(text, kept, catalog.names_in_scope)
    return facts._replace(
        classes=component_classes(text, kept),
        skipped=skipped_statements(tree, {each.name for each in undefined}),
        undefined=undefined,
        method_imports=tuple(islice(method_imports(kept), _MOST_IMPORTS)) if "sys.path" not in text else (),
    )
