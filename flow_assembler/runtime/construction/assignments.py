"""Finds what a component's source assigns to outside itself, such as `json.dumps` or `sys.path`.

The text is searched, not parsed, which is many times as quick. A target too many costs only a comparison.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cachetools import LRUCache, cached

from flow_assembler.model.source import Source

_LONGEST_TARGET = 200
_EQUALS = r"[ ]{0,9}(?:[-+*/|&]|:[^=\n]{1,99})?=(?!=)"
_DOTTED = re.compile(r"[\w.]*")
# Each pattern starts with a fixed character, which makes the search fast. The name before it is then read backwards.
_SETS = (
    re.compile(rf"\.(?<!self\.)(\w{{1,100}})(?:,[\w., ]{{0,200}})?{_EQUALS}"),
    re.compile(rf"""\.__dict__\[["'](\w{{1,100}})["']\]{_EQUALS}"""),
)
_SETS_BY_CALL = (
    re.compile(r"""attr\((?<!getattr\()(?<!hasattr\()([\w.]{1,200}),\s{0,99}["'](\w{1,100})"""),
    re.compile(r"""patch\.object\(([\w.]{1,200}),\s{0,99}["'](\w{1,100})"""),
    re.compile(r"""patch\(["']([\w.]{1,200})\.(\w{1,100})"""),
    re.compile(r"del ([\w.]{1,200})\.(\w{1,100})"),
)
_FILLS = (
    re.compile(rf"\[[^\n=]{{1,200}}\]{_EQUALS}"),
    re.compile(r"\.(?:append|extend|insert|add|update|setdefault|pop|remove|discard|clear)\("),
)
_IMPORTS = re.compile(r"import (\([^)]{0,5000}\)|[^\n;#]{0,500})")
_FROM = re.compile(r"from ([\w.]+) $")
_IMPORTED = re.compile(r"([\w.]+)(?: as (\w+))?")
_IMPORTS_BY_NAME = re.compile(r"""(?:import_module\(|__import__\(|modules\[)["']([\w.]{1,200})""")


class Target(NamedTuple):
    owner: str  # A dotted path. It starts with a module, unless no import of the source binds its first name.
    name: str
    is_filled: bool  # It is a container that is changed in place.


@cached(LRUCache(1024), key=lambda source: source.sha256)
def targets_of(source: Source) -> tuple[Target, ...]:
    text = source.text
    origins, named = _origins(text), _IMPORTS_BY_NAME.findall(text)
    targets = set()
    for dotted, is_filled in set(_assigned(text)):
        first, dot, rest = dotted.partition(".")
        # A variable, or the result of a call, may hold a module that is imported by its name.
        for origin in origins.get(first) or [first, *named]:
            owner, _, name = f"{origin}{dot}{rest}".rpartition(".")
            if owner and first != "self":
                targets.add(Target(owner, name, is_filled))
    return tuple(sorted(targets))


def _assigned(text: str) -> Iterator[tuple[str, bool]]:
    for pattern in _SETS:
        yield from ((f"{_name_before(found)}.{found[1]}", False) for found in pattern.finditer(text))
    for pattern in _SETS_BY_CALL:
        yield from ((f"{owner}.{name}", False) for owner, name in pattern.findall(text))
    for pattern in _FILLS:
        yield from ((_name_before(found), True) for found in pattern.finditer(text))


def _origins(text: str) -> dict[str, list[str]]:
    """What the names that imports bind stand for, wherever those imports are."""
    origins = defaultdict(list)
    for found in _IMPORTS.finditer(text):
        module = _FROM.search(_text_before(found))
        for name, alias in _IMPORTED.findall(found[1]):
            if module or alias:
                origins[alias or name].append(f"{module[1]}.{name}" if module else name)
    return origins


def _name_before(found: re.Match[str]) -> str:
    backwards = _DOTTED.match(_text_before(found)[::-1])
    return backwards[0][::-1] if backwards else ""


def _text_before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _LONGEST_TARGET, 0) : found.start()]
