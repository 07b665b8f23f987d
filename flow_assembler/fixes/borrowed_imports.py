"""A module that the code uses and never imports. In lfx that works only after another component has imported it."""

import ast
import sys
from collections.abc import Iterator
from functools import partial

from flow_assembler.fixes.code import faulty_code, lines_of, tree_of
from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop
from flow_assembler.model.diagnostics import Diagnostic


def propose(flow: FaultyFlow) -> Iterator[Move]:
    lent: dict[str, str] | None = None
    for place, tree, findings in faulty_code(flow, "undefined-name", "not-constructed", "component-error"):
        lent = _lent(flow) if lent is None else lent
        for name in sorted(_used_as_modules(tree) - flow.catalog.names_in_scope):
            statement = lent.get(name, f"import {name}" if name in sys.stdlib_module_names else None)
            if statement and (own := [found for found in findings if _is_about(found, name)]):
                move = partial(_add, place.id, statement)
                yield Move("borrowed-imports", place.id, place.name, move, own, is_guess=True)


def _is_about(found: Diagnostic, name: str) -> bool:
    return f"'{name}'" in found.message or (found.code == "not-constructed" and "earlier component" in found.message)


def _lent(flow: FaultyFlow) -> dict[str, str]:
    """The flow's plain imports, by the names that they bind."""
    trees = map(tree_of, dict.fromkeys(place.code for place in flow.canvas.components()))
    aliases = (alias for tree in trees for each in tree.body if isinstance(each, ast.Import) for alias in each.names)
    return {alias.asname or alias.name.partition(".")[0]: ast.unparse(ast.Import([alias])) for alias in aliases}


def _used_as_modules(tree: ast.Module) -> set[str]:
    """Names whose attributes are read, and that the code's top level does not import."""
    used = {each.value.id for each in ast.walk(tree) if isinstance(each, ast.Attribute) if type(each.value) is ast.Name}
    imports = (each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom))
    return used - {alias.asname or alias.name.partition(".")[0] for each in imports for alias in each.names}


def _add(vertex_id: str, statement: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    lines, tree = lines_of(place.code), tree_of(place.code)
    # A docstring and `from __future__` have to stay first.
    leading = tree.body[: ast.get_docstring(tree) is not None]
    leading += [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    lines.insert(max((each.end_lineno or 0 for each in leading), default=0), f"{statement}\n")
    place.set_code("".join(lines))
    return [f"its code now has `{statement}`"]
