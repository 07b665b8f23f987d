"""Quicker deep copies of lfx's inputs and outputs, and of a flow's JSON, with the same results.

lfx's constructor copies each of them twice, and `copy.deepcopy` spends a third of an assembly on their strings and
flags. The shortcut holds while we construct a component, and throughout a Langflow with quick builds. At all other
times pydantic's copy is used.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

from lfx.inputs.input_mixin import BaseInputMixin, FieldTypes
from lfx.template.field.base import UNDEFINED, Output
from pydantic import BaseModel

_IMMUTABLE = frozenset({str, int, float, bool, type(None), FieldTypes, type(UNDEFINED)})
_is_quick = ContextVar("is_quick", default=False)


@contextmanager
def quick_copies() -> Iterator[None]:
    token = _is_quick.set(True)
    try:
        yield
    finally:
        _is_quick.reset(token)


def copy_quickly_from_now_on() -> None:
    global _is_quick
    _is_quick = ContextVar("is_quick", default=True)


def copy_mostly_json(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """`copy.deepcopy`, without its bookkeeping for each string and number."""
    memo = {} if memo is None else memo
    if id(value) in memo:
        return memo[id(value)]
    if type(value) is dict and _IMMUTABLE.issuperset(map(type, value)):
        places: Iterable[tuple[Any, Any]] = value.items()
    elif type(value) is list:
        places = enumerate(value)
    else:
        return deepcopy(value, memo)
    copied = memo[id(value)] = value.copy()
    for place, item in places:
        if type(item) not in _IMMUTABLE:
            copied[place] = copy_mostly_json(item, memo)
    return copied


def _deep_copy(model: BaseModel, memo: dict[int, Any] | None = None) -> BaseModel:
    if not _is_quick.get() or model.__pydantic_extra__ or model.__pydantic_private__:
        return BaseModel.__deepcopy__(model, memo)
    memo = {} if memo is None else memo
    copied = model.__copy__()
    fields = vars(copied)
    for name, value in fields.items():
        if type(value) not in _IMMUTABLE:
            fields[name] = deepcopy(value, memo)
    return copied


BaseInputMixin.__deepcopy__ = Output.__deepcopy__ = _deep_copy
