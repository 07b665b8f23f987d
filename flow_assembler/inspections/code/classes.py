"""The classes in a source that lfx would take for components."""

import ast
import re
from collections import Counter
from typing import NamedTuple

from flow_assembler.catalog.components import class_constant

_OLD_BASES = frozenset({"CustomComponent", "BaseComponent"})


class ComponentClass(NamedTuple):
    name: str
    line: int
    type_name: str | None  # Its `name` attribute, which the editor saves as the node's type.
    display_name: str | None
    parents: frozenset[str]  # Those of its bases that are component classes of the same source.
    old_base: str | None  # Set if it derives from nothing but lfx's base from before inputs and outputs.
    is_mentioned: bool  # Other code in the source uses it.


def component_classes(text: str, kept: list[ast.stmt]) -> tuple[ComponentClass, ...]:
    old_bases = {
        alias.asname or alias.name: alias.name
        for statement in kept
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").partition(".")[0] in ("lfx", "langflow")
        for alias in statement.names
        if alias.name in _OLD_BASES
    }
    statements = [each for each in kept if isinstance(each, ast.ClassDef)]
    words = Counter(re.findall(r"""(?<![\w"'])\w+""", text) if len(statements) > 1 else ())
    found: dict[str, ComponentClass] = {}
    for statement in statements:
        bases = [base.id for base in statement.bases if isinstance(base, ast.Name)]
        if any("Component" in base or "LC" in base or base in found for base in bases):
            parents = [found[base] for base in bases if base in found]
            roots = [found[base].old_base if base in found else old_bases.get(base) for base in bases]
            is_old = len(bases) == len(statement.bases) and all(roots) and not statement.decorator_list
            found[statement.name] = ComponentClass(
                name=statement.name,
                line=statement.lineno,
                type_name=class_constant(statement, "name"),
                display_name=class_constant(statement, "display_name"),
                parents=frozenset(parent.name for parent in parents),
                old_base=roots[0] if is_old else None,
                is_mentioned=words[statement.name] > 1,
            )
    return tuple(found.values())
