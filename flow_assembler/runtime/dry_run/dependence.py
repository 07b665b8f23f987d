"""Whether a component came to a line because of something that the dry run made up. It reads the code around that line.

A value is *tainted* if it may follow from a made-up input, or from a look at the world. Where that is in doubt, it is.
"""

import ast
import inspect
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from types import CodeType
from typing import Any, NamedTuple

from lfx.custom.custom_component.component import Component

from flow_assembler.runtime.dry_run.contacts import Contact

# Through these, a component reaches all its inputs, other components or the run.
_OPEN_DOORS = frozenset(
    {
        *("ctx", "graph", "_vertex", "get_vertex", "user_id", "flow_id"),
        *("_attributes", "_inputs", "_parameters", "_results", "get_input", "__dict__"),
    }
)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Step(NamedTuple):
    """One frame of the component's own code, or of a class that it inherits from."""

    file: str
    tree: ast.Module
    line: int
    function: str


class Dependence(NamedTuple):
    in_statement: bool  # The failing statement works on something tainted.
    in_path: bool  # Something tainted decided that it was reached.


class Taint:
    def __init__(
        self, component: Any, inputs: Mapping[str, Any], real_types: Collection[str], contact: Contact
    ) -> None:
        """`inputs` holds the made-up ones. Of `real_types`, only the content is made up."""
        self._component, self._inputs, self._real_types = component, inputs, real_types
        self.contact = contact

    def along(self, steps: list[Step]) -> Dependence:
        """The steps lead from the outermost frame to the one that raised."""
        in_statement, in_path = True, False  # What lfx passes to the first is not known.
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            found = _Method(self, step, has_tainted_arguments=in_statement).dependence(following and following.function)
            in_statement, in_path = found.in_statement, in_path or found.in_path
        return Dependence(in_statement, in_path)

    @cached_property
    def attributes(self) -> set[str]:
        """The inputs, the methods that use them, and what those methods may have set."""
        methods: dict[str, set[str]] = {}
        for owner in type(self._component).__mro__:
            for name, member in vars(owner).items() if owner not in Component.__mro__ else ():
                function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "__func__", member))
                if inspect.isfunction(function):
                    methods.setdefault(name, set()).update(_words(function.__code__))
                    methods[name] |= _OPEN_DOORS if self._has_peeked(function.__code__) else set()
        state = vars(self._component).keys() - vars(Component()).keys() - self._component._inputs.keys()
        tainted = {*self._inputs, *_OPEN_DOORS}
        while fresh := {name for name, words in methods.items() if words & tainted} - tainted:
            tainted |= fresh | {word for name in fresh for word in methods[name] & state}
        return tainted

    def _has_peeked(self, code: CodeType) -> bool:
        peeking = self.contact.peeking_lines(code.co_filename)
        return bool(peeking) and any(line in peeking for *_, line in code.co_lines())

    def says_only_what_is_real(self, test: ast.expr) -> bool:
        """A test of an input's type, or that it is not empty, comes out the same in a real run."""
        match test:
            case ast.UnaryOp(ast.Not(), inner) | ast.Call(ast.Attribute(inner, "strip"), []):
                return self.says_only_what_is_real(inner)
            case ast.Call(ast.Name("isinstance"), [inner, _]) | ast.Compare(inner, [ast.Is() | ast.IsNot()], _):
                return own_attribute(inner) in self._real_types
        name = own_attribute(test) or ""
        return name in self._real_types and bool(getattr(self._inputs[name], "empty", not self._inputs[name])) is False


class _Method:
    def __init__(self, taint: Taint, step: Step, *, has_tainted_arguments: bool) -> None:
        self._taint, self._line = taint, step.line
        self._peeking = taint.contact.peeking_lines(step.file)
        functions = (each for each, _ in _statements(step.tree.body, ()) if isinstance(each, _Function))
        self._function = next((each for each in functions if _spans(each, step.line)), None)
        arguments = [each for each in ast.walk(self._function or ast.Pass()) if isinstance(each, ast.arg)]
        own = ast.walk(self._function.args) if self._function and not has_tainted_arguments else ()
        self._tainted = {each.arg for each in set(arguments) - set(own)} - {"self"}

    def dependence(self, callee: str | None) -> Dependence:
        """If the line calls on into `callee`, then `in_statement` is about the arguments."""
        statements = list(_statements(self._function.body, ())) if self._function else []
        if not (around := [each for each in statements if _spans(each[0], self._line)]):
            return Dependence(in_statement=True, in_path=True)
        failing, blocks = around[-1]
        # Within a loop or an inner function, a later line may have run before.
        repeated = [block for block in blocks if isinstance(block, ast.For | ast.AsyncFor | ast.While | _Function)]
        self._last = max([failing.lineno - 1, *(block.end_lineno or 0 for block in repeated)])
        earlier = [each for each in statements if each[0].lineno <= self._last]
        self._spread(earlier)
        exits = [blocks for each, blocks in earlier if isinstance(each, ast.Return | ast.Break | ast.Continue)]
        # A handler is reached through an error, which is judged on its own.
        own_tries = [block for block in blocks if isinstance(block, ast.Try)]
        in_path = any(self._decides(block) for each in (blocks, *exits) for block in each if block not in own_tries)
        # The text of a `raise` may quote an input, and is no cause.
        parts = [] if isinstance(failing, ast.Raise) else _head(failing)
        calls = [part for each in parts for part in ast.walk(each) if isinstance(part, ast.Call)]
        if own_calls := [call for call in calls if callee and own_attribute(call.func) == callee]:
            parts = [argument for call in own_calls for argument in (*call.args, *call.keywords)]
        return Dependence(any(map(self._is_tainted, parts)), in_path)

    def _spread(self, statements: list[tuple[ast.stmt, tuple[ast.stmt, ...]]]) -> None:
        assert self._function
        stored = {each.id for each in ast.walk(self._function) if isinstance(each, ast.Name) and _is_store(each)}
        stored |= {each.arg for each in self._function.args.args if each.arg != "self"}
        stored |= {each.name for each in ast.walk(self._function) if isinstance(each, ast.MatchAs) and each.name}
        known = -1
        while known < (known := len(self._tainted)):
            for statement, blocks in statements:
                head = _head(statement)
                if any(map(self._is_tainted, head)) or any(map(self._decides, blocks)):
                    self._tainted |= stored & set(_changed_by(statement))

    def _decides(self, block: ast.stmt) -> bool:
        if isinstance(block, ast.Try):
            return any(self._is_tainted(each) for each in block.body if each.lineno <= self._last)
        tests = [part for each in _head(block) for part in (each.values if isinstance(each, ast.BoolOp) else [each])]
        return any(self._is_tainted(each) and not self._is_real(block, each) for each in tests)

    def _is_real(self, block: ast.stmt, test: ast.AST) -> bool:
        return isinstance(block, ast.If) and isinstance(test, ast.expr) and self._taint.says_only_what_is_real(test)

    def _is_tainted(self, node: ast.AST) -> bool:
        if (name := own_attribute(node)) is not None:
            return name in self._taint.attributes
        if isinstance(node, ast.Await) and self._taint.contact.peeked_apart:
            return True
        if isinstance(node, ast.Call | ast.Subscript | ast.Compare) and any(_spans(node, at) for at in self._peeking):
            return True
        if isinstance(node, ast.Name):
            return node.id == "self" or node.id in self._tainted
        return any(map(self._is_tainted, ast.iter_child_nodes(node)))


def own_attribute(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("self") | ast.Call(ast.Name("super")), name):
            return name
        case ast.Call(ast.Name("getattr" | "hasattr"), [ast.Name("self"), ast.Constant(str(name)), *_]):
            return name
    return None


def _statements(body: list[Any], blocks: tuple[ast.stmt, ...]) -> Iterator[tuple[ast.stmt, tuple[ast.stmt, ...]]]:
    """Each statement, in order, with the statements that it stands in."""
    for node in body:
        if isinstance(node, ast.stmt):
            yield node, blocks
        inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, _BLOCK_PARTS)]
        yield from _statements(inner, (*blocks, node) if isinstance(node, ast.stmt) else blocks)


_BLOCK_PARTS = ast.stmt | ast.ExceptHandler | ast.match_case


def _head(statement: ast.stmt) -> list[ast.AST]:
    """All of a statement but the statements in it."""
    cases = [case.pattern for case in statement.cases] if isinstance(statement, ast.Match) else []
    return [*(each for each in ast.iter_child_nodes(statement) if not isinstance(each, _BLOCK_PARTS)), *cases]


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    """What it assigns to or calls a method of. A call that stands alone may change its arguments too."""
    for node in (part for each in _head(statement) for part in ast.walk(each)):
        match node:
            case ast.Name(name) if _is_store(node) or isinstance(statement, ast.Expr):
                yield name
            case ast.MatchAs(name=str(name)):
                yield name
            case (
                ast.Call(ast.Attribute(owner))
                | ast.Attribute(owner, _, ast.Store())
                | ast.Subscript(owner, _, ast.Store())
            ):
                yield from (each.id for each in ast.walk(owner) if isinstance(each, ast.Name))


def _is_store(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        yield from _words(each) if isinstance(each, CodeType) else [each] if isinstance(each, str) else ()
