"""What a Langflow process would otherwise do within a flow's first run. No flow's code runs here.

All of it is optional: a step that fails is done again by the run that needs it, which then reports the fault.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module

from lfx.graph.vertex.param_handler import ParameterHandler
from lfx.schema.message import Message

from flow_assembler.catalog.components import load_catalog
from flow_assembler.model.source import Source
from flow_assembler.runtime.in_langflow.trust_store import shared_context
from flow_assembler.runtime.loading.classes import installed_replacement, prepare
from flow_assembler.runtime.loading.compiler import LFX_ORIGIN, compile_source, imports_of
from flow_assembler.settings import Settings

# What lfx imports within each run, or each run with a model.
_RUN_MODULES = (
    "lfx.base.models.llm_callback_utils",
    "lfx.base.tools.component_tool",
    "lfx.base.triggers.base",
    "lfx.observability_llm_metrics",
    "lfx.utils.python_repl_security",
    "langflow.services.memory_base.factory",
    "langchain_classic.callbacks.base",
    "langchain_core.tracers.context",
    "langchain_core.tracers.stdout",
)
# What a provider's package imports when its first client is made, in the same order, or the two could deadlock.
_CLIENT_MODULES = {"langchain_openai": ("openai.resources", "openai.resources.chat", "openai.resources.chat.chat")}


def prepare_runs() -> None:
    for name in _RUN_MODULES:
        _try(partial(import_module, name))
    for step in (_load_tracers, _load_migrations, _use_a_message, shared_context):
        _try(step)


def precompile(text: str, settings: Settings) -> None:
    _try(lambda: _compile(Source.of(text), settings))
    _try(lambda: ParameterHandler._file_input_names_from_code(text))


def import_provider(module: str) -> None:
    for name in (module, *_CLIENT_MODULES.get(module, ())):
        _try(partial(import_module, name))


def _try(step: Callable[[], object]) -> None:
    with suppress(Exception, SystemExit):
        step()


def _compile(source: Source, settings: Settings) -> None:
    """A flow chooses its imports, so only those are made that a shipped component has too."""
    if installed_replacement(source) is None:
        compiled = compile_source(source, LFX_ORIGIN)
        imports = compiled.imports
        if not load_catalog(settings).is_shipped(source.sha256):
            imports = [each for each in imports if (each.module, each.name) in _shipped_imports(settings)]
        prepare(compiled, imports)


@cache
def _shipped_imports(settings: Settings) -> frozenset[tuple[str, str | None]]:
    trees = (ast.parse(source.text) for source in load_catalog(settings).shipped)
    return frozenset((each.module, each.name) for tree in trees for each in imports_of(tree))


def _load_tracers() -> None:
    """Each run imports every tracer, to ask whether it is configured."""
    from langflow.services.deps import get_settings_service
    from langflow.services.tracing import service

    if not get_settings_service().settings.deactivate_tracing:
        _try(partial(import_module, "langflow.services.tracing.native_callback"))
        for name in dir(service):
            if name.startswith("_get_") and name.endswith("_tracer"):
                _try(getattr(service, name))


def _load_migrations() -> None:
    from lfx.extension.migration import migrate_flow_payload

    migrate_flow_payload({"nodes": [{"data": {"type": "ChatInput"}}], "edges": []})


def _use_a_message() -> None:
    """Pydantic builds the models within it on first use."""
    Message.from_template("{word}", word="a")
