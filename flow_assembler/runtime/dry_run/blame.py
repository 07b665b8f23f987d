"""Whose fault a vertex's failure is. It is the flow's only if no other input and no real world would avoid it."""

import ast
import linecache
import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from lfx.custom.custom_component.component import Component
from lfx.exceptions.component import ComponentBuildError
from lfx.utils.ssrf_protection import SSRFProtectionError

from flow_assembler.inspections.code.certain import certain_nodes
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import listing, quote, shorten
from flow_assembler.model.dry_run import Why
from flow_assembler.runtime.construction.faults import describe, linked_errors
from flow_assembler.runtime.dry_run.contacts import Contact
from flow_assembler.runtime.dry_run.defects import Defect, Scene, defect_in, unknown_attribute
from flow_assembler.runtime.dry_run.dependence import Dependence, Step, Taint, own_attribute
from flow_assembler.runtime.dry_run.results import SEVERAL_ANSWERS, columns_of
from flow_assembler.runtime.loading.compiler import FILENAME

Origin = Literal["exact", "sampled", "unknown"]

_LONGEST_CAUSE = 2_000
_HOST = re.compile(r"^\s*(?:https?://)?([\w.-]{1,253})(?:[:/]|\s*$)")
_COLUMN = re.compile(r"^Column '(.+?)' not found")
_SETS_ANY_ATTRIBUTE = re.compile(r"setattr|__dict__|_attributes|vars\(|hasattr|\.set\(")
# These differ from one run to the next, and a verdict should not.
_UNSTEADY = re.compile(r" at 0x[0-9a-f]+|/\S*flow-assembler-\w+/tmp/[\w-]+/?")


@dataclass
class Failure:
    raised: BaseException
    component: Any
    source: str
    values: Mapping[str, Any]  # What the component was given.
    origins: Mapping[str, Origin]  # Of those that are not exact.
    tables_in_schema: list[str]  # The inputs whose columns a schema has fixed.
    contact: Contact

    def judge(self) -> DiagnosticDraft | Why:
        """The flow's fault, or else why the vertex was not reached."""
        contact = self.contact
        if contact.lacked:
            return self._attribute_further_on() or contact.lacked
        if any(isinstance(error, ModuleNotFoundError) and error.name == "langflow" for error in self._errors):
            return "database"
        if any(isinstance(error, OSError | MemoryError) for error in self._errors):
            return "machine"
        has_real_types = "unknown" not in self.origins.values() and not contact.code_peeked
        if defect := defect_in(self._errors, Scene(self.component, self.source, self.values, has_real_types)):
            return self._of_defect(defect)
        if fault := self._missing_column() or self._refused_address():
            return fault
        if contact.model_answered or any(map(any, map(self._dependence, self._errors))):
            return "machine" if contact.code_peeked else "stand-in"
        was_refused_by_lfx = not any(map(self._steps, self._errors))  # An input, or a result.
        if was_refused_by_lfx and (self.origins or contact.peeked_at):
            return "stand-in"
        return self._draft(
            f"fails with the settings that it has\0: {self._said()}",
            "Change the setting that this names. If none fits, mend that line of its code.",
            is_certain=True,
        )

    def _of_defect(self, defect: Defect) -> DiagnosticDraft | Why:
        """A defect of the code is one whatever led there. Whether every run comes there is another matter."""
        is_setting = defect.is_of_template and any("{" in text for text in self._settings)
        is_conditional = not is_setting and any(self._dependence(error).in_path for error in self._errors)
        if self.contact.code_peeked and is_conditional:
            return "machine"
        return self._draft(f"fails\0: {defect.cause}", defect.hint, is_certain=not is_conditional)

    def _attribute_further_on(self) -> DiagnosticDraft | None:
        """The method ended early for lack of the world. What it would have read next may still be known to fail."""
        steps = [step for error in self._errors for step in self._steps(error) if step.file == FILENAME]
        if not steps or type(self.component).__base__ is not Component or _SETS_ANY_ATTRIBUTE.search(self.source):
            return None
        tree = steps[0].tree
        stored = {each.attr for each in ast.walk(tree) if isinstance(each, ast.Attribute) and _is_set(each)}
        for method, node in certain_nodes(tree.body):
            if method.name == steps[0].function and isinstance(node, ast.Attribute):
                name = own_attribute(node)
                if name and name not in stored and not hasattr(self.component, name):
                    defect = unknown_attribute(self.component, name)
                    return self._draft(f"fails\0: {defect.cause}", defect.hint, is_certain=True, line=node.lineno)
        return None

    def _missing_column(self) -> DiagnosticDraft | None:
        keys = [error.args[0] for error in self._errors if isinstance(error, KeyError) and error.args]
        keys += [name for error in self._errors for name in _COLUMN.findall(str(error))]
        if not (keys and isinstance(key := keys[-1], str) and self.tables_in_schema):
            return None
        columns = [column for name in self.tables_in_schema for column in columns_of(self.values[name])]
        is_set = any(text == key or f"{{{key}" in text for text in self._settings)
        if key in (*columns, SEVERAL_ANSWERS) or not (
            is_set or re.search(rf"""\[["']{re.escape(key)}["']\]""", self.source)
        ):
            return None
        return self._draft(
            f"fails\0: it asks for the column {quote(key)}, which the table before it does not have",
            f"Add that column where the table is made, or use one of these: {listing(columns)}.",
            is_certain=is_set or not any(self._dependence(error).in_path for error in self._errors),
        )

    def _refused_address(self) -> DiagnosticDraft | None:
        said = " ".join(str(error) for error in self._errors if isinstance(error, SSRFProtectionError))
        hosts = [host for text in self._settings for host in _HOST.findall(text)]
        if not (host := next((each for each in hosts if re.search(rf"\s{re.escape(each)}\s.*blocked", said)), None)):
            return None
        return self._draft(
            f"fails\0: Langflow does not let it reach the private address {quote(host)}",
            "Use a public address, or have an operator add this one to LANGFLOW_SSRF_ALLOWED_HOSTS.",
            is_certain=True,
        )

    @cached_property
    def _settings(self) -> list[str]:
        """The texts in its panel."""
        values = [value for name, value in self.values.items() if name not in self.origins and name != "code"]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return [item for item in items if isinstance(item, str)]

    def _draft(self, cause: str, hint: str, *, is_certain: bool, line: int | None = None) -> DiagnosticDraft:
        """The NUL marks where the line goes."""
        frames = [each for error in self._errors for each in traceback.walk_tb(error.__traceback__)]
        line = line or next((at for frame, at in reversed(frames) if frame.f_code.co_filename == FILENAME), None)
        cause = cause.replace("\0", f" at line {line} of its code" if line else "", 1)
        cause = shorten(_UNSTEADY.sub("", cause), _LONGEST_CAUSE).encode(errors="replace").decode()
        field = "code" if line else None
        return DiagnosticDraft(
            code="dry-run-failed", cause=cause, hint=hint, field=field, line=line, fails_vertex=is_certain
        )

    def _said(self) -> str:
        """The words of the outermost error that lfx has not merely wrapped."""
        error = next((each for each in self._errors if self._steps(each)), self._errors[-1])
        text = " ".join(describe(error).split())
        return text if text and type(error) in (ValueError, TypeError) else f"{type(error).__name__} {text}".strip()

    @cached_property
    def _errors(self) -> list[BaseException]:
        """From the outermost to its first cause."""
        errors = [each for each in linked_errors(self.raised) if not isinstance(each, ComponentBuildError)]
        return errors or [self.raised]

    @cached_property
    def _taint(self) -> Taint:
        linked = [name for name, origin in self.origins.items() if origin == "sampled"]
        return Taint(self.component, {name: self.values.get(name) for name in self.origins}, linked, self.contact)

    def _dependence(self, error: BaseException) -> Dependence:
        steps = self._steps(error)
        return self._taint.along(steps) if steps else Dependence(in_statement=False, in_path=False)

    def _steps(self, error: BaseException) -> list[Step]:
        inherited = {each.__qualname__ for each in type(self.component).__mro__ if each not in Component.__mro__}
        steps = []
        for frame, line in traceback.walk_tb(error.__traceback__):
            if (file := frame.f_code.co_filename) == FILENAME:
                steps.append(Step(FILENAME, _parse(self.source), line, frame.f_code.co_name))
            elif (
                frame.f_locals.get("self") is self.component and frame.f_code.co_qualname.partition(".")[0] in inherited
            ):
                steps.append(Step(file, _parse("".join(linecache.getlines(file))), line, frame.f_code.co_name))
        return steps


def _is_set(attribute: ast.Attribute) -> bool:
    return isinstance(attribute.ctx, ast.Store)


_parse = lru_cache(maxsize=64)(ast.parse)
