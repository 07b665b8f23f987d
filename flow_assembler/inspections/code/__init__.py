"""What a component's source shows without being run. Each source is read once, and only the result is kept."""

import ast
import threading
import warnings
from typing import NamedTuple

from cachetools import LRUCache, cached

from flow_assembler.catalog.components import InstalledCatalog
from flow_assembler.catalog.packages import is_third_party
from flow_assembler.model.source import Source

# Unlike a child, this process has no limit on memory, and a syntax tree is many times the size of its source.
_LONGEST_SOURCE = 500_000


class SourceFacts(NamedTuple):
    modules: frozenset[str] = frozenset()  # The third-party modules that it needs.


@cached(LRUCache(4096), key=lambda source, _: source.sha256, lock=threading.Lock())
def read_source(source: Source, catalog: InstalledCatalog) -> SourceFacts:
    if len(source.text) > _LONGEST_SOURCE:
        return SourceFacts()
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's warnings would quote the source.
            tree = ast.parse(source.text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return SourceFacts()  # Constructing the component says why.
    modules: list[str] = []
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            modules += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return SourceFacts(frozenset(filter(is_third_party, modules)))
