"""Makes the graphs that Langflow itself builds use our class loader. All else in a build stays Langflow's."""

import copy
import hashlib
import inspect
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cachetools import LRUCache, cached
from lfx.custom import eval as lfx_eval
from lfx.custom import validate
from lfx.extension.migration import rewrite
from lfx.graph.graph import utils as graph_utils
from lfx.interface.initialize import loading

from flow_assembler.model.errors import UnsupportedLfxError
from flow_assembler.model.source import Source
from flow_assembler.runtime import trust_store
from flow_assembler.runtime.classes import define_class, installed_replacement
from flow_assembler.runtime.compiler import LFX_ORIGIN, compile_source
from flow_assembler.runtime.copying import copy_mostly_json, copy_quickly_from_now_on
from flow_assembler.runtime.releases import KNOWN_LOADERS

_LONGEST_TYPE = 200

_stock_loader = lfx_eval.eval_custom_component_code
_stock_search = rewrite._resolve_legacy_reference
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
    trust_store.share()
    # Each build copies the whole flow, once in 1.11 and twice since.
    graph_utils.copy = SimpleNamespace(**vars(copy) | {"deepcopy": copy_mostly_json})
    if flow_code := sys.modules.get("lfx.utils.flow_code"):
        vars(flow_code)["deepcopy"] = copy_mostly_json
    if list(inspect.signature(_stock_search).parameters) == ["value", "table"]:
        rewrite._resolve_legacy_reference = _search_renamed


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


def _search_renamed(value: str, table: Any) -> Any:
    """lfx walks three times through its frozen table of renamed components, for each node of each build."""
    if len(value) > _LONGEST_TYPE:
        return _stock_search(value, table)
    winner, candidates = _searched(value, table)[0]
    return winner, list(candidates)


@cached(LRUCache(2000), key=lambda value, table: (value, id(table)), lock=threading.Lock())
def _searched(value: str, table: Any) -> tuple[Any, Any]:
    return _stock_search(value, table), table  # Holding the table keeps its id from being used again.
