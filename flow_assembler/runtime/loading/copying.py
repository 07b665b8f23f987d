"""Quicker deep copies of lfx's inputs and outputs, and of a flow's JSON, with the same results.

lfx's constructor copies each of them twice, and `copy.deepcopy` spends a third of an assembly on their strings and
flags. The shortcut holds while we construct a component, and throughout a Langflow with quick builds. At all other
times pydantic's copy is used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import lru_cache
from typing import Any

from lfx.custom.custom_component import component
from lfx.field_typing.range_spec import RangeSpec
from lfx.inputs.input_mixin import BaseInputMixin, FieldTypes
from lfx.template.field.base import UNDEFINED, Output
from pydantic import BaseModel

_IMMUTABLE = frozenset({str, int, float, bool, type(None), FieldTypes, type(UNDEFINED)})
_is_quick = ContextVar("is_quick", default=False)
_set = object.__setattr__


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


def is_quick() -> bool:
    return _is_quick.get()


def copy_mostly_json(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """`copy.deepcopy`, without its bookkeeping for each string and number."""
    memo = {} if memo is None else memo
    kind = type(value)
    if kind is not list and not (kind is dict and _IMMUTABLE.issuperset(map(type, value))):
        return deepcopy(value, memo)
    if (identity := id(value)) in memo:
        return memo[identity]
    copied = memo[identity] = value.copy()
    for key, item in value.items() if kind is dict else enumerate(value):
        if type(item) not in _IMMUTABLE:
            copied[key] = copy_mostly_json(item, memo)
    return copied


def _copy_model(model: BaseModel, memo: dict[int, Any] | None = None) -> BaseModel:
    if not _is_quick.get() or model.__pydantic_extra__ or model.__pydantic_private__:
        return BaseModel.__deepcopy__(model, memo)
    copied, fields = object.__new__(type(model)), vars(model).copy()
    if indexes := _mutable_indexes(tuple(map(type, fields.values()))):
        names, memo = list(fields), {} if memo is None else memo
        for index in indexes:
            fields[names[index]] = copy_mostly_json(fields[names[index]], memo)
    _set(copied, "__dict__", fields)
    _set(copied, "__pydantic_fields_set__", model.__pydantic_fields_set__.copy())
    _set(copied, "__pydantic_extra__", None if model.__pydantic_extra__ is None else {})
    _set(copied, "__pydantic_private__", None if model.__pydantic_private__ is None else {})
    return copied


@lru_cache(maxsize=512)
def _mutable_indexes(kinds: tuple[type, ...]) -> list[int]:
    return [index for index, kind in enumerate(kinds) if kind not in _IMMUTABLE]


def _copy_in_constructor(value: Any, memo: dict[int, Any] | None = None) -> Any:
    is_ours = memo is None and getattr(type(value), "__deepcopy__", None) is _copy_model
    return _copy_model(value) if is_ours else deepcopy(value, memo)


BaseInputMixin.__deepcopy__ = Output.__deepcopy__ = RangeSpec.__deepcopy__ = _copy_model
component.deepcopy = _copy_in_constructor
