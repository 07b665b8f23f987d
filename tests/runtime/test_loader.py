"""Our class loader against lfx's own, over many shapes of code. Each side starts from what a new process has."""

import sys
import warnings
from contextlib import contextmanager
from types import ModuleType

import pytest
from lfx.custom import validate
from lfx.custom.eval import eval_custom_component_code as stock

from flow_assembler import assemble, restore
from flow_assembler.inspections.code import read_source
from flow_assembler.model.source import Source
from flow_assembler.runtime.in_langflow import quick_builds
from flow_assembler.runtime.loading import classes
from tests.support.builder import CODE, chain, codes, edge, field, flow, node, running
from tests.support.chats import ending_in_chat, run
from tests.support.oracle import lfx_graph

STORE = "from lfx.base.vectorstores.vector_store_connection_decorator import vector_store_connection"


def source(answer="1", before="", body="", after="", *, bases="Component", returns="str"):
    return f"""from lfx.custom import Component
{before}
class Mine({bases}):
    outputs = [Output(name="out", method="answer")]
    def answer(self) -> {returns}:
        return {answer}
    {body}
{after}
"""


BASE = "class BaseComponent({}):\n    def other(self) -> Data: ...\n"
SHAPES = {
    "a module of an earlier source": [source(before="import json"), source("json.dumps([1])")],
    "the same in the class's body": [source(before="import json"), source("self.x", body="x = json.dumps(1)")],
    "the same at the top level": [source(before="import json"), source("X", "X = json.dumps(1)")],
    "the same under an alias": [source(before="import json as j"), source("j.dumps(1)")],
    "the same from a package": [source(before="from os import path"), source("path.basename('a/b')")],
    "the same by assignment": [source(before="m = __import__('math')"), source("m.pi")],
    "the same of a module's subclass": [source(before="import probe"), source("probe.__name__")],
    "the latest of two aliases": [*(source(before=f"import {x} as m") for x in ("os", "re")), source("m.__name__")],
    "the same as a return type": [source(before="import pandas as pd"), source(returns="pd.DataFrame")],
    "a module of a later source": [source("json.dumps(1)"), source(before="import json")],
    "a module of a failed source": [source(before="import json\nX = 1 / 0"), source("json.dumps(1)")],
    "a function of an earlier source": [source(before="from json import dumps"), source("dumps(1)")],
    "lfx's own names": [source("(ast.__name__, contextlib.__name__, __name__)")],
    "a default name over a plain import": [source("Data.__name__", "import json as Data")],
    "an import over a default name": [source("Data.__name__", "from json import loads as Data")],
    "an import after its use": [source("X", "X = math.pi", after="import math")],
    "a dotted import": [source("os.path.sep", "import os.path")],
    "a moved package": [source("Tool.__name__", "from langchain.agents import Tool")],
    "an old import": [source("CustomComponent.__name__", "from langflow import CustomComponent")],
    "a relative import": [source("dumps(1)", "from .json import dumps")],
    "a relative import with no module": [source("1", "from . import nothing")],
    "a star": [source("pi", "from math import *")],
    "a missing package": [source(before="import no_such_package")],
    "a guarded import": [source("math.pi", "try:\n    import math\nexcept ImportError:\n    math = None")],
    "skipped statements": [source("X", "X = [1]\nX += [2]\nX.append(3)\nif X:\n    X = 4\ndel X\nreturn")],
    "a late future import": [source("annotations.compiler_flag", "X = 1\nfrom __future__ import annotations")],
    "an unknown future import": [source(before="from __future__ import nothing")],
    "lazy annotations": [source("__annotations__['X']", "X: Undefined = 1", "y: AlsoUndefined = 2")],
    "a byte order mark": ["\ufeff" + source()],
    "other line ends": [source("'''a\nb'''").replace("\n", "\r\n")],
    "a doubtful escape": [source(r"('\d', 1 is 1)")],
    "a global statement": [source("(bump(), N)", "N = 0\ndef bump():\n    global N\n    N += 1")],
    "a body that counts": [source("SEEN", "SEEN = []", "SEEN.append(1)")],
    "a body that counts elsewhere": [source("probe.seen", "import probe", "probe.seen.append(1)")],
    "a body that fails the second time": [source(before="ONE = [1]", body="x = ONE.pop()")],
    "a top level that counts and fails": [source(before="import probe\nX = probe.seen.append(1)\nY = 1 / 0")],
    "a decorator that counts": [source("SEEN", "SEEN = []\ndef note(c):\n    SEEN.append(1)\n    return c\n@note")],
    "a decorator that swaps the class": [source(before="def swap(c):\n    return Component\n@swap")],
    "a class that extends its namesake": [
        source("len(type(self).__mro__)", "from lfx.custom import Component as MyComponent", bases="MyComponent")
        .replace("Mine", "MyComponent")
    ],
    "a name that follows the class": [source("self.x", "X = 1", "x = X", "X = 2")],
    "two classes of one name": [source("1") + source("2")],
    "a base of its own": [BASE.format("") + source(bases="BaseComponent, Component")],
    "a base that is bound again": [
        BASE.format("") + "Kept = BaseComponent\nBaseComponent = 1\n" + source(bases="Kept, Component")
    ],
    "a base that is swapped": [
        BASE.format("") + "class Other: ...\nBaseComponent = Other\n" + source(bases="BaseComponent, Component")
    ],
    "a generic base": [
        "import typing\n" + BASE.format("typing.Generic[typing.AnyStr]") + source(bases="BaseComponent, Component")
    ],
    "a return type as text": [source(returns="'list[Data]'")],
    "a return type of its own": [source(before="class Own: ...", returns="Own")],
    "an active return type": [source(returns="print(1)")],
    "a method under a condition": [source(body="if True:\n        def other(self) -> Data: ...")],
    "a data class": [source("Row(1)", "from dataclasses import dataclass\n@dataclass\nclass Row:\n    a: int")],
    "a model": [source("Row(a='1')", "from pydantic import BaseModel\nclass Row(BaseModel):\n    a: int")],
    "a model that refuses": [source(body="inputs = [StrInput(name=[])]")],
    "a vector store": [source("[each.name for each in self.outputs]", STORE + "\n@vector_store_connection")],
    "a shadowed store decorator": [
        source(before=STORE + "\n@vector_store_connection", body="def f(self, vector_store_connection): ...")
    ],
    "the same on a class that is not built": [
        source(after=STORE + "\n@vector_store_connection\nclass B(Component):\n    def f(vector_store_connection): ...")
    ],
    "no component": ["X = 1"],
    "a syntax error": [source("(")],
    "an error of the compiler's": [source(body="return 1")],
    "an undefined name": [source(body="x = undefined")],
}  # fmt: skip
# Those with a source that fails in lfx. Without this, a slip that failed every shape on both sides would go unnoticed.
FAILING = {
    "a module of a later source",
    "a module of a failed source",
    "a function of an earlier source",
    "a star",
    "a missing package",
    "a guarded import",
    "an unknown future import",
    "a byte order mark",
    "a body that fails the second time",
    "a top level that counts and fails",
    "a decorator that swaps the class",
    "an active return type",
    "a model that refuses",
    "a shadowed store decorator",
    "no component",
    "a syntax error",
    "an error of the compiler's",
    "an undefined name",
}


@contextmanager
def new_process():
    """As far as the loaders can tell. It gives a list that sources reach as `probe.seen`."""
    probe = type("LazyModule", (ModuleType,), {})("probe")
    probe.seen, before = [], dict(vars(validate))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "probe", probe)
        for name in before.keys() - classes._LFX_GLOBALS.keys():
            patch.delattr(validate, name)
        try:
            yield probe.seen
        finally:
            for name in vars(validate).keys() - classes._LFX_GLOBALS.keys():
                delattr(validate, name)


def as_in_restore(code):
    return classes.build_class(Source.of(code), None, for_run=True)


def observed(load, sources, describe):
    def observe(code):
        try:
            component = load(code)()
            types = [
                component._get_method_return_type(name) for name in ("answer", "other") if hasattr(component, name)
            ]
            return type(component).__name__, repr(component.answer()), types
        except Exception as error:
            return describe(error)

    with new_process() as seen:
        return [*map(observe, sources), seen]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize(
    ("load", "describe"), [(quick_builds._load_class, repr), (as_in_restore, bool)], ids=["plugin", "restore"]
)
def test_a_source_gives_what_it_gives_in_lfx(shape, load, describe):
    """The plugin gives lfx's very errors. `restore` has its own."""
    theirs = observed(stock, SHAPES[shape], describe)
    assert all(isinstance(each, tuple) for each in theirs[:-1]) == (shape not in FAILING), theirs
    assert observed(load, SHAPES[shape], describe) == theirs


def test_a_flow_that_borrows_a_module_is_warned_of_and_runs():
    borrowing = running("def join(self) -> Message:\n    return Message(text=json.dumps([self.text]))")
    nodes = [node("Step-0", "a", code="import json\n" + CODE), node("Step-1", code=borrowing)]
    saved = ending_in_chat(nodes, [edge("Step-0", "Step-1")], "Step-1")
    outcome = assemble(saved)
    assert ("undefined-name" in codes(outcome, "warning"), outcome.runnable) == (True, True)
    with new_process():
        theirs = run(lfx_graph(saved))
    with new_process():
        assert run(restore(outcome.graph)) == theirs == {"ChatOutput-1": '["a"]'}


def test_a_verdict_does_not_depend_on_the_modules_of_an_earlier_flow():
    borrowing = chain(1, code=running("size = json.dumps(1)"))
    with new_process():
        before = assemble(borrowing)
        stock("import json\n" + CODE)
        assert assemble(borrowing) == before


def test_reading_a_source_neither_warns_nor_swaps_the_filters_of_other_threads(monkeypatch):
    code = "import colorsys\n" + running(r"doubtful = '\d', 1 is 1")
    saved = flow([node("Step-a", code=code, fields={"more": field(r"'\d'", "code")})])
    assemble(chain(1))
    read_source.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as shown, monkeypatch.context() as patch:
        patch.setattr(warnings, "catch_warnings", None)
        assert assemble(saved, instantiate=False).status == "assembled"
        assert classes.build_class(Source.of(code), None).doubtful == ("\\d", True)
    assert not shown


@pytest.mark.parametrize(
    ("statements", "more"),
    [("kind = wave.Error", []), ("kind = (lambda: wave.Error)()", ["undefined-name"])],  # That looks only in functions.
)
def test_a_class_that_loads_only_with_an_earlier_components_module_is_warned_of_and_restored(statements, more):
    lending, borrowing = node("Lend-1", code=f"import wave\n{CODE}"), node("Borrow-1", code=running(statements))
    outcome = assemble(flow([lending, borrowing]))
    assert (outcome.runnable, codes(outcome)) == (True, ["not-constructed", *more])
    assert restore(outcome.graph).get_vertex("Borrow-1").custom_component.kind.__module__ == "wave"
    assert assemble(flow([borrowing, lending])).status == "rejected"
