"""Makes the graphs that Langflow itself builds use our class loader. All else in a build stays Langflow's."""

import copy
import hashlib
import inspect
import sys
import threading
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cachetools import LRUCache, cached
from lfx.custom import eval as lfx_eval
from lfx.custom import validate
from lfx.extension.migration import rewrite
from lfx.graph.graph import utils as graph_utils
from lfx.interface.initialize import loading

from flow_assembler.catalog.components import load_catalog
from flow_assembler.model.errors import UnsupportedLfxError
from flow_assembler.model.source import Source
from flow_assembler.runtime.in_langflow import trust_store
from flow_assembler.runtime.loading.classes import define_class, installed_replacement
from flow_assembler.runtime.loading.compiler import LFX_ORIGIN, compile_source
from flow_assembler.runtime.loading.copying import copy_mostly_json, copy_quickly_from_now_on
from flow_assembler.runtime.loading.imports import ImportFailedError
from flow_assembler.runtime.releases import KNOWN_LOADERS
from flow_assembler.settings import load_settings

_LONGEST_TYPE = 200

_stock_loader = lfx_eval.eval_custom_component_code
_stock_search = rewrite._resolve_legacy_reference
_shipped: set[str] = set()
_failure = ContextVar[Exception | None]("failure")
_FAILING_SOURCE = f"from {__name__} import _fail_again\n_ = _fail_again()\nclass Failing(Component): ..."


def install() -> None:
    """Raises `UnsupportedLfxError`, and changes nothing, unless lfx's loader is one that we know."""
    files = b"".join(Path(module.__file__).read_bytes() for module in (lfx_eval, validate))
    if hashlib.sha256(files).hexdigest()[:16] not in KNOWN_LOADERS:
        raise UnsupportedLfxError(f"This lfx loads classes with other code than {', '.join(KNOWN_LOADERS.values())}.")
    if loading.eval_custom_component_code not in (_stock_loader, _load_class):
        raise UnsupportedLfxError("Something else has replaced lfx's class loader.")
    _shipped.update(each.sha256 for each in load_catalog(load_settings()).shipped)
    loading.eval_custom_component_code = _load_class
    copy_quickly_from_now_on()
    trust_store.share()
    # Each build copies the whole flow, once in 1.11 and twice since.
    graph_utils.copy = SimpleNamespace(**vars(copy) | {"deepcopy": copy_mostly_json})
    if flow_code := sys.modules.get("lfx.utils.flow_code"):
        vars(flow_code)["deepcopy"] = copy_mostly_json
    if list(inspect.signature(_stock_search).parameters) == ["value", "table"]:
        rewrite._resolve_legacy_reference = _search_renamed


def _load_class(code: str, **options: str | None) -> type:
    """Errors are left to lfx's loader, outside our handlers, so that the user gets its own with nothing chained on."""
    compiled = None
    try:
        source = Source.of(code)
        if installed := installed_replacement(source):
            return installed
        compiled = compile_source(source, LFX_ORIGIN)
        return define_class(compiled, options.get("class_name"), for_run=True, is_shipped=source.sha256 in _shipped)
    except Exception as error:
        failure = error if compiled and not isinstance(error, ImportFailedError) else None
    # Once the source has begun to run, it must not run again. lfx then gets a source that only raises the same error.
    token = _failure.set(failure)
    try:
        stock: type = _stock_loader(_FAILING_SOURCE if failure else code, **options)
    finally:
        _failure.reset(token)
    return stock


def _fail_again() -> None:
    if failure := _failure.get():
        raise failure


def _search_renamed(value: str, table: Any) -> Any:
    """lfx walks three times through its frozen table of renamed components, for each node of each build."""
    if len(value) > _LONGEST_TYPE:
        return _stock_search(value, table)
    winner, candidates = _searched(value, table)[0]
    return winner, list(candidates)


@cached(LRUCache(2000), key=lambda value, table: (value, id(table)), lock=threading.Lock())
def _searched(value: str, table: Any) -> tuple[Any, Any]:
    return _stock_search(value, table), table  # Holding the table keeps its id from being used again.
