"""Errors that lie in the code itself, whatever its input holds: a name, a package or an argument that is not there."""

import datetime
import dis
import re
import sys
import traceback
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
from flow_assembler.runtime.loading.compiler import FILENAME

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
    r"""|'(str|int|bool|list|dict)' object is not callable|can't be used in 'await'|slice indices must be"""
    r"""|Object of type \w+ is not JSON serializable|expected bytes or bytearray|must be encoded before hashing"""
)
# The samples have no brace, so a template that is refused for one is the flow's own.
_BAD_TEMPLATE = re.compile(
    r"""^(Single '[{}]' encountered|expected '}' before|unexpected '{' in field|unmatched '{' in format"""
    r"""|Format string contains positional|Replacement index \d+ out of range|Invalid format specifier ' ["\d\[{]"""
    r"""|Nested replacement fields|Input to \w*PromptTemplate is missing variables)"""
)
_BRACES = "Write each brace that is meant as text twice, as in {{ and }}, and give each variable a value."
# Code that names one of these may make values of any type from a text.
_PARSES = re.compile(r"load|eval|read_|parse|repair|json\(|\.data\b|except", re.IGNORECASE)


class Defect(NamedTuple):
    cause: str
    hint: str
    is_of_template: bool = False


class Scene(NamedTuple):
    component: Any
    source: str
    values: Mapping[str, Any]  # What the component was given.
    has_real_types: bool  # They are of the types that a real run would give.


def defect_in(errors: list[BaseException], scene: Scene) -> Defect | None:
    """`errors` lead from the outermost to its first cause. One that was caught and dealt with does not count."""
    for error in errors:
        if defect := _defect(error, scene) or _bad_text(error):
            return defect
        if not _was_raised_on_purpose(error):
            return None
    return None


def _defect(error: BaseException, scene: Scene) -> Defect | None:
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
            if isinstance(owner, Data | pandas.DataFrame | pandas.Series) and f".{name}(" in _line(error, scene):
                return Defect(f"it calls `{name}` of a `{type(owner).__name__}`, which has no such method", _MEND)
            return _missing_attribute(owner, name, scene)
        case TypeError() if _WRONG_CALL.search(text := describe(error)) and not _unpacks(error):
            return Defect(f"it calls a function with the wrong arguments: {text}", _MEND)
        case TypeError() if (
            scene.has_real_types and _WRONG_TYPE.search(text := describe(error)) and not error.__cause__
        ):
            return Defect(f"it uses a value as one of another type: {text}", _MEND)
        case TypeError() if scene.has_real_types and _is_about_fixed_types(error, scene):
            return Defect(f"it uses a value as one of another type: {describe(error)}", _MEND)
        case _ if type(error).__name__ == "APIRemovedInV1":
            return Defect("it uses the interface that `openai` removed in its release 1.0", "Use `openai.OpenAI()`.")
    return None


def _bad_text(error: BaseException) -> Defect | None:
    """A pattern, a template or a query of the flow's own, which cannot be read whatever it is applied to."""
    text = str(error.args[0]) if error.args else ""
    match error:
        case re.error(pattern=str(pattern)) if not any(word in pattern for word in ("Hello", "sample", "stand-in")):
            return Defect(f"the regular expression {quote(pattern)} is not valid: {error.msg}", "Mend the expression.")
        case KeyError() if re.fullmatch(r"""\s*(["']).+\1\s*""", text):
            return Defect(
                f"it takes {text.strip()}, in single braces, for a variable of a template", _BRACES, is_of_template=True
            )
        case KeyError() | ValueError() | IndexError() if _BAD_TEMPLATE.match(text):
            return Defect(f"it cannot fill in a template: {text.partition('. ')[0]}", _BRACES, is_of_template=True)
        case ValueError() if text.startswith("jq: error") and "compile error" in text and "Hello" not in text:
            return Defect(f"its jq query is not valid: {text.splitlines()[0]}", "Mend the query.")
    return None


def _is_about_fixed_types(error: BaseException, scene: Scene) -> bool:
    """Python itself refused the types, and none of them can follow from what an input holds."""
    items = [item for value in scene.values.values() for item in (value if isinstance(value, list) else [value])]
    are_texts = not any(isinstance(each, Data | pandas.DataFrame) and not isinstance(each, Message) for each in items)
    is_own = _line(error, scene) and not _was_raised_on_purpose(error)
    return bool(is_own and are_texts and "None" not in str(error) and not _PARSES.search(scene.source))


def _line(error: BaseException, scene: Scene) -> str:
    """The last line of the component's own code that the error passed."""
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILENAME]
    return "".join(scene.source.splitlines()[lines[-1] - 1 : lines[-1]]) if lines else ""


def _missing_module(module: str) -> Defect:
    package = module.partition(".")[0]
    if "." in module and is_installed(package) and getattr(sys.modules.get(package), "__file__", None):
        return Defect(f"it imports {quote(module)}, which was moved or removed", "Mend the import.")
    hint = f"Install {quote(distribution_of(module))} in Langflow and where the worker runs, and restart both."
    return Defect(f"it needs the module {quote(module)}, which is not installed", hint)


def _missing_attribute(owner: Any, name: str, scene: Scene) -> Defect | None:
    component, _, values, has_real_types = scene
    if owner is component:
        return unknown_attribute(component, name)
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


def unknown_attribute(component: Any, name: str) -> Defect:
    cause = f"it reads `self.{name}`, which is none of its inputs or attributes"
    return Defect(cause, f"{suggest(name, list(vars(component).get('_inputs', ())), 'inputs')} {_MEND}")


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
