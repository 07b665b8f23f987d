"""An edge into a saved field that the code has no input for, and never reads."""

import inspect as reflection
import re
import threading
from collections.abc import Iterator
from types import CodeType

from cachetools import LRUCache, cached
from lfx.custom.custom_component.component import Component

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import REBUILD, suggest
from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.inspections.live import LiveComponent

# Code that goes through its parameters, as the Prompt Template does, may read any of them.
_READS_ANY = re.compile(r"\b(_attributes|_parameters|_vertex|get_vertex)\b|getattr\(\s*self,\s*[^\s\"']")


def inspect(live: LiveComponent) -> Iterator[DiagnosticDraft]:
    instance = live.instance
    for name in live.links:
        if name in instance._inputs or name in instance._outputs_map or _may_read(live, name):
            continue
        yield DiagnosticDraft(
            code="input-not-in-code",
            cause=f"has an edge into the field {live.field_label(name)}, which its code does not have or read",
            hint=f"{suggest(name, instance._inputs, 'inputs')} {REBUILD} Then draw the edge again.",
            field=name,
        )


def _may_read(live: LiveComponent, name: str) -> bool:
    if _is_read_in(Source.of(live.source), name):
        return True
    inherited = {
        word for base in type(live.instance).__mro__[1:] if base not in Component.__mro__ for word in _words(base)
    }
    return name in inherited or "_attributes" in inherited


@cached(LRUCache(4096), key=lambda source, name: (source.sha256, name), lock=threading.Lock())
def _is_read_in(source: Source, name: str) -> bool:
    by_name = rf"""self\.{re.escape(name)}\b|["']{re.escape(name)}["']"""
    return bool(re.search(by_name, source.text) or _READS_ANY.search(source.text))


def _words(owner: type) -> Iterator[str]:
    """The names and strings in a class's methods."""
    members = (getattr(each, "fget", each) for each in vars(owner).values())
    pending = [reflection.unwrap(each).__code__ for each in members if reflection.isfunction(each)]
    while pending:
        code = pending.pop()
        yield from code.co_names
        yield from (each for each in code.co_consts if isinstance(each, str))
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
