"""Work that the fork server does once, so that no child has to. No flow's code is ever executed here."""

import sys
from contextlib import suppress
from importlib import import_module

from flow_assembler.catalog.components import load_catalog
from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.assignments import targets_of
from flow_assembler.runtime.construction.first_use import construct_sample
from flow_assembler.runtime.dry_run.first_use import run_sample
from flow_assembler.runtime.loading.classes import installed_replacement, prepare
from flow_assembler.runtime.loading.compiler import Import, compile_source
from flow_assembler.runtime.loading.imports import resolve
from flow_assembler.runtime.running.runnable import read_file_inputs
from flow_assembler.settings import Settings, env_name

_RUNTIME_PACKAGES = ("lfx.", "langflow.", "langchain.", "langchain_core.", "langchain_classic.")
# What lfx and its components import only when they run.
_RUN_PACKAGES = ("langchain_", "langgraph.", "trustcall", "openai.", "anthropic.", "tabulate", "markitdown", "lxml.")
# What most flows import: chat, prompts, models and agents, and OpenAI's client.
_COMMON_MODULES = [
    *("lfx.base.io.chat", "lfx.base.models.unified_models", "lfx.components.models_and_agents.agent"),
    *("langchain_openai", "openai.resources"),
]


class Preloader:
    def __init__(self, settings: Settings, *, for_many_flows: bool) -> None:
        self._catalog = load_catalog(settings)
        self._trusted_imports: set[str] = set()
        self._makes_dry_runs = settings.sandbox == "on"
        self.shipped = frozenset[str]()  # The SHA-256 of each source that is compiled ahead.
        for module in settings.preload_modules:
            try:
                import_module(module)
            except Exception as error:
                sys.exit(f"{env_name('preload_modules')} names {module!r}, which cannot be imported: {error}")
        if settings.precompile:
            for source in self._catalog.shipped:
                self._trusted_imports |= {statement.module for statement in compile_source(source).imports}
            self.shipped = frozenset(source.sha256 for source in self._catalog.shipped)
        construct_sample()
        if for_many_flows:
            self.import_modules(_COMMON_MODULES)

    def precompile(self, texts: list[str]) -> None:
        """Compiles sources that a child has loaded, so that the work outlives that child."""
        for source in map(Source.of, texts):
            with suppress(Exception, SystemExit):
                targets_of(source)
                if installed_replacement(source) is None:
                    compiled = compile_source(source)
                    if self._catalog.is_trusted(source.sha256):
                        self._trusted_imports |= {each.module for each in compiled.imports}
                    prepare(compiled, [each for each in compiled.imports if self._may_import(each.module)])
                read_file_inputs(source.text)

    def import_modules(self, modules: list[str]) -> None:
        """A flow's code can name any module here, and this process is not confined."""
        for module in modules:
            if (self._may_import(module) or module.startswith(_RUN_PACKAGES)) and "__main__" not in module:
                with suppress(Exception, SystemExit):
                    resolve(Import(module, None, None, 0))
        if modules and self._makes_dry_runs:
            run_sample()

    def _may_import(self, module: str) -> bool:
        """A flow chooses its imports, so only what trusted source imports may follow it into the clean process."""
        return module.startswith(_RUNTIME_PACKAGES) or module in self._trusted_imports
