"""Errors that lie in the code itself, whatever its input holds: a name, a package or an argument that is not there."""

import datetime
import dis
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import pandas
from lfx.schema.data import Data
from lfx.schema.message import Message

from flow_assembler.catalog.packages import distribution_of, is_installed
from flow_assembler.model.diagnostics import quote, suggest
from flow_assembler.model.stand_ins import SAMPLE
from flow_assembler.runtime.construction.faults import describe
from flow_assembler.runtime.dry_run.samples import EMBEDDINGS, StandInModel

_MEND = "Mend that line of its code."
# Which of these a value is may follow from the input, as when it is parsed.
_PLAIN = (dict, list, tuple, set, str, bytes, int, float, datetime.datetime, re.Match, Message, pandas.DataFrame)
# What attributes these have follows from their content, or from what they stand in for.
_OPEN = (type(None), Data, pandas.DataFrame, pandas.Series, StandInModel, type(EMBEDDINGS))
_WRONG_CALL = re.compile(
    r"^[\w.<>]+\(\) (got an unexpected keyword|got multiple values|missing \d+ required|takes .*(argument|given))"
)
_WRONG_TYPE = re.compile(
    r"""(['"]|not |found )(Message|coroutine|method|function|builtin_function_or_method|AIMessage)\b"""
    r"""|'(str|int|bool|list|dict)' object is not callable|can't be used in 'await'"""
)


class Defect(NamedTuple):
    cause: str
    hint: str


def defect_in(
    errors: list[BaseException], component: Any, values: Mapping[str, Any], *, has_real_types: bool
) -> Defect | None:
    """`errors` lead from the outermost to its first cause. One that was caught and dealt with does not count."""
    for error in errors:
        if defect := _defect(error, component, values, has_real_types):
            return defect
        if not _was_raised_on_purpose(error):
            return None
    return None


def _defect(error: BaseException, component: Any, values: Mapping[str, Any], has_real_types: bool) -> Defect | None:
    name = getattr(error, "name", None)
    if isinstance(name, str) and name in SAMPLE.replace(",", " ").split() and not isinstance(error, AttributeError):
        return None
    match error:
        case ModuleNotFoundError(name=str(module)) if module.replace(".", "_").isidentifier():
            return _missing_module(module)
        case ImportError() if str(error).startswith("cannot import name") and "circular" not in str(error):
            return Defect(str(error).partition(" (")[0], "The name was moved or removed. Mend the import.")
        case NameError(name=str(name)) if type(error) is NameError:
            return Defect(f"it uses the name {quote(name)}, which is not defined", "Import or define that name.")
        case AttributeError(name=str(name), obj=owner) if name.isidentifier():
            return _missing_attribute(owner, name, component, values, has_real_types)
        case TypeError() if _WRONG_CALL.search(text := describe(error)) and not _unpacks(error):
            return Defect(f"it calls a function with the wrong arguments: {text}", _MEND)
        case TypeError() if has_real_types and _WRONG_TYPE.search(text := describe(error)) and not error.__cause__:
            return Defect(f"it uses a value as one of another type: {text}", _MEND)
    return None


def _missing_module(module: str) -> Defect:
    package = module.partition(".")[0]
    if "." in module and is_installed(package) and getattr(sys.modules.get(package), "__file__", None):
        return Defect(f"it imports {quote(module)}, which was moved or removed", "Mend the import.")
    hint = f"Install {quote(distribution_of(module))} in Langflow and where the worker runs, and restart both."
    return Defect(f"it needs the module {quote(module)}, which is not installed", hint)


def _missing_attribute(
    owner: Any, name: str, component: Any, values: Mapping[str, Any], has_real_types: bool
) -> Defect | None:
    if owner is component:
        inputs = list(vars(component).get("_inputs", ()))
        cause = f"it reads `self.{name}`, which is none of its inputs or attributes"
        return Defect(cause, f"{suggest(name, inputs, 'inputs')} {_MEND}")
    if isinstance(owner, ModuleType | type):
        return Defect(f"it uses `{owner.__name__}.{name}`, which does not exist", _MEND)
    if not has_real_types or (isinstance(owner, _OPEN) and not isinstance(owner, Message)):
        return None
    cause = f"it asks a value of the type `{type(owner).__name__}` for `{name}`, which that does not have"
    given = [key for key, value in values.items() if getattr(component, key, value) is owner]
    if given:
        return Defect(cause, f"That is the type of the input {quote(given[0])}. {_MEND}")
    is_by_chance = isinstance(owner, _PLAIN) and any(hasattr(kind, name) for kind in _PLAIN)
    return None if is_by_chance or name in Message.model_fields else Defect(cause, _MEND)


def _was_raised_on_purpose(error: BaseException) -> bool:
    """Such an error passes its cause on. Any other is a failure of its own, in a handler."""
    return _failing_instruction(error) in ("RAISE_VARARGS", "RERAISE")


def _unpacks(error: BaseException) -> bool:
    """Arguments that are unpacked may come from the input."""
    return _failing_instruction(error) == "CALL_FUNCTION_EX"


def _failing_instruction(error: BaseException) -> str | None:
    at = error.__traceback__
    while at and at.tb_next:
        at = at.tb_next
    return dis.opname[at.tb_frame.f_code.co_code[at.tb_lasti]] if at else None
