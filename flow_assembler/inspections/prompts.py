"""A Prompt Template that does not parse, or whose variables cannot be filled. It has two syntaxes."""

import re
from collections.abc import Iterable
from string import Formatter

import orjson

from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.diagnostics import listing, quote, shorten
from flow_assembler.model.redaction import is_secret

# These never reach the template as variables, whatever fields there are.
_NEVER_PASSED = frozenset({"code", "template", "template_format", "cls"})
_REFUSED_BY_EDITOR = frozenset({"input_variables", "output_parser", "partial_variables", "validate_template"})
_OWN_INPUTS = frozenset({"tool_placeholder"})  # Hidden, and passed all the same.
_NOT_A_NAME = re.compile(r"""[.\[\]]|^\d*$""")
_LIKE_TEXT = re.compile(r"""["'\s]""")
_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_SECTION = re.compile(r"\{\{[{#/^&>!.]")
_DOUBLE = "Double each brace that is meant as text, as `{{` and `}}`, or switch on Use Double Brackets."
_SIMPLE = "Write a variable as `{{name}}`, with only letters, digits and `_`, and put a space between other braces."
_LONGEST_QUOTE = 40
_LONGEST_TEMPLATE = 500_000


class _UnreadableError(Exception):
    pass


def inspect(vertex: BoundVertex) -> None:
    if (
        vertex.facts.formats_prompt
        and isinstance(template := vertex.value("template"), str)
        and len(template) <= _LONGEST_TEMPLATE
        and not (is_secret(vertex.node.fields["template"]) or vertex.is_linked("use_double_brackets"))
    ):
        _Prompt(vertex).inspect(template)


class _Prompt:
    def __init__(self, vertex: BoundVertex) -> None:
        self._vertex = vertex
        self._params = vertex.binding.params
        knows_both = vertex.source is not None and "use_double_brackets" in vertex.source.text
        self._is_double = knows_both and bool(vertex.value("use_double_brackets"))

    def inspect(self, template: str) -> None:
        try:
            names = dict.fromkeys(_double_variables(template) if self._is_double else self._single_variables(template))
        except _UnreadableError as error:
            hint = _SIMPLE if self._is_double else _DOUBLE
            self._report("prompt-invalid", f"has a template that cannot be read: {error}", hint, fails=True)
            return
        lost = [name for name in names if not self._is_passed(name)]
        reserved = [name for name in names if self._is_reserved(name, is_lost=not self._is_passed(name))]
        if reserved:
            # A field of such a name collides with an argument of lfx's own.
            collides = any(name in self._params for name in reserved if name in ("template_format", "cls"))
            self._report(
                "prompt-variable-reserved",
                f"has a variable that the editor cannot fill, since Langflow reserves its name: {_quoted(reserved)}",
                "Rename the variable. It must not start with `_`, hold `config` or `kwargs`, "
                "or be named like a part of the component, such as `code` or `template`.",
                fails=collides or (not self._is_double and not set(lost).isdisjoint(reserved)),
            )
        if unbound := [name for name in lost if not self._is_reserved(name, is_lost=True)]:
            effect = ", and is left empty" if self._is_double else ""
            self._report(
                "prompt-variable-unbound",
                f"has a variable in its template that has no field{effect}: {_quoted(unbound)}",
                "Open the template in the editor and save it, which adds the field. "
                + ("Then fill it in or connect it." if self._is_double else "If the braces are text, double them."),
                fails=not self._is_double,
            )

    def _single_variables(self, template: str) -> Iterable[str]:
        try:
            parts = [part[1:] for part in Formatter().parse(template) if part[1] is not None]
        except ValueError:
            raise _UnreadableError("it has a brace without its partner") from None
        for name, spec, conversion in parts:
            name, spec = name or "", spec or ""
            is_text = _LIKE_TEXT.search(name) and not self._is_passed(name)
            if is_text or _NOT_A_NAME.search(name) or "{" in spec or not self._formats(name, spec, conversion):
                written = f"{{{name}{f'!{conversion}' if conversion else ''}{f':{spec}' if spec else ''}}}"
                raise _UnreadableError(f"{quote(shorten(written, _LONGEST_QUOTE))} is in braces, but is no variable")
            yield name

    def _formats(self, name: str, spec: str, conversion: str | None) -> bool:
        if conversion not in (None, "r", "s", "a"):
            return False
        is_text = isinstance(self._vertex.value(name), str) or not self._is_passed(name)
        # All that text takes. To try `format` itself would let a template ask for gigabytes of padding.
        return not is_text or bool(re.fullmatch(r"(.?[<>^])?\d*(\.\d+)?s?", spec, re.DOTALL))

    def _is_passed(self, name: str) -> bool:
        if name in _NEVER_PASSED or self._is_dropped(name):
            return False
        return name in self._params or name in _OWN_INPUTS or self._vertex.is_linked(name)

    def _is_dropped(self, name: str) -> bool:
        """lfx reads a text field of such a name as JSON, and drops it if it is none."""
        value = self._vertex.value(name)
        return ("config" in name or "kwargs" in name) and isinstance(value, str) and not _is_json(value)

    def _is_reserved(self, name: str, *, is_lost: bool) -> bool:
        if name.startswith("_"):
            return is_lost or self._vertex.value(name) == ""
        return is_lost and (name in _NEVER_PASSED or name in _REFUSED_BY_EDITOR or self._is_dropped(name))

    def _report(self, code: str, cause: str, hint: str, *, fails: bool) -> None:
        stops_run = fails and self._vertex.is_called()
        self._vertex.report(code, cause, hint, field="template", stops_run=stops_run)


def _double_variables(template: str) -> Iterable[str]:
    if section := _SECTION.search(template):
        raise _UnreadableError(f"Langflow allows only plain variables, and nothing that starts with {section[0]!r}")
    end = 0
    while (start := template.find("{{", end)) >= 0 and (end := template.find("}}", start + 2)) >= 0:
        if not _NAME.fullmatch(name := template[start + 2 : end]):
            raise _UnreadableError(f"{quote(shorten(template[start : end + 2], _LONGEST_QUOTE))} is no variable")
        yield name


def _is_json(text: str) -> bool:
    try:
        if len(text) <= _LONGEST_TEMPLATE:  # A longer one could take gigabytes, and gets the benefit of the doubt.
            orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _quoted(names: list[str]) -> str:
    return listing([quote(name) for name in names])
