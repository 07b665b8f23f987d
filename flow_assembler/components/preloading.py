"""Work that the template process does once, so that no child has to. No flow's code is ever executed here."""

import gc
import sys
from contextlib import suppress
from importlib import import_module

from flow_assembler.components.catalog import load_catalog
from flow_assembler.components.classes import installed_replacement
from flow_assembler.components.compiler import compile_source
from flow_assembler.components.imports import default_names, resolve
from flow_assembler.pipeline.policy import Source
from flow_assembler.settings import Settings, env_name

# A flow chooses its imports, so only the runtime's own packages may follow it into the clean process.
_RUNTIME_PACKAGES = ("lfx.", "langflow.", "langchain.", "langchain_core.", "langchain_classic.")
# What most flows import: chat, prompts, models and agents.
_COMMON_MODULES = ("lfx.base.io.chat", "lfx.base.models.unified_models", "lfx.components.models_and_agents.agent")


def preload(settings: Settings) -> None:
    default_names()
    for module in settings.preload_modules:
        try:
            import_module(module)
        except Exception as error:
            sys.exit(f"{env_name('preload_modules')} names {module!r}, which cannot be imported: {error}")
    if settings.precompile:
        for source in load_catalog(settings).shipped:
            compile_source(source)
        for module in _COMMON_MODULES:
            import_module(module)
    # Keeps the collector off these objects, whose pages the children then share instead of copying.
    gc.collect()
    gc.freeze()


def learn(texts: list[str]) -> None:
    """Compiles sources that a child has loaded without fault, so that the work outlives that child."""
    modules_before = len(sys.modules)
    for source in map(Source.of, texts):
        with suppress(Exception, SystemExit):
            if installed_replacement(source) is None:
                for statement in compile_source(source).imports:
                    if statement.module.startswith(_RUNTIME_PACKAGES):
                        resolve(statement)
    if len(sys.modules) != modules_before:
        gc.freeze()
