"""Makes the graphs that Langflow itself builds use our class loader. All else in a build stays Langflow's."""

import ast
import hashlib
from collections import deque
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from lfx.custom import eval as lfx_eval
from lfx.custom import validate
from lfx.interface.initialize import loading

from flow_assembler.catalog.components import load_catalog
from flow_assembler.model.errors import UnsupportedLfxError
from flow_assembler.model.source import Source
from flow_assembler.runtime.classes import define_class, installed_replacement, prepare
from flow_assembler.runtime.compiler import LFX_ORIGIN, compile_source, imports_of
from flow_assembler.runtime.copying import copy_quickly_from_now_on
from flow_assembler.runtime.releases import KNOWN_LOADERS
from flow_assembler.settings import Settings

_stock_loader = lfx_eval.eval_custom_component_code
_used = deque[str](maxlen=10_000)


def install() -> None:
    """Raises `UnsupportedLfxError`, and changes nothing, unless lfx's loader is one that we know."""
    files = b"".join(Path(module.__file__).read_bytes() for module in (lfx_eval, validate))
    if hashlib.sha256(files).hexdigest()[:16] not in KNOWN_LOADERS:
        raise UnsupportedLfxError(f"This lfx loads classes with other code than {', '.join(KNOWN_LOADERS.values())}.")
    if loading.eval_custom_component_code not in (_stock_loader, _load_class):
        raise UnsupportedLfxError("Something else has replaced lfx's class loader.")
    loading.eval_custom_component_code = _load_class
    copy_quickly_from_now_on()


def take_used() -> set[str]:
    """The digests of the sources that were built since the last call."""
    return {_used.popleft() for _ in range(len(_used))}


def _load_class(code: str, **options: str | None) -> type:
    with suppress(Exception):
        source = Source.of(code)
        built = installed_replacement(source) or define_class(
            compile_source(source, LFX_ORIGIN), options.get("class_name")
        )
        _used.append(source.sha256)
        return built
    # lfx fails on its own, outside our handler, so that the user gets its exception with nothing of ours chained on.
    stock: type = _stock_loader(code, **options)
    return stock


def compile_ahead(text: str, settings: Settings) -> None:
    """None of the source runs. Of its imports, only those are made that a shipped component has too."""
    source = Source.of(text)
    with suppress(Exception, SystemExit):
        if installed_replacement(source) is None:
            compiled = compile_source(source, LFX_ORIGIN)
            imports = compiled.imports
            if not load_catalog(settings).is_shipped(source.sha256):
                imports = [each for each in imports if (each.module, each.name) in _shipped_imports(settings)]
            prepare(compiled, imports)


def import_ahead(module: str) -> None:
    with suppress(Exception, SystemExit):
        import_module(module)


@cache
def _shipped_imports(settings: Settings) -> frozenset[tuple[str, str | None]]:
    trees = (ast.parse(source.text) for source in load_catalog(settings).shipped)
    return frozenset((each.module, each.name) for tree in trees for each in imports_of(tree))
