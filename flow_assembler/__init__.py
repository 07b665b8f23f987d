"""Turns saved Langflow flows into validated, executable graphs. This is the whole public interface.

Each name is imported when it is first used, and only `assemble` and `restore` go on to load lfx.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from flow_assembler.version import __version__

if TYPE_CHECKING:
    from flow_assembler.assembly import assemble
    from flow_assembler.client.asynchronous import AsyncClient
    from flow_assembler.client.blocking import Client
    from flow_assembler.client.delivery import Delivery
    from flow_assembler.fixing.flows import fix, fixer
    from flow_assembler.flows.canonical import flow_hash
    from flow_assembler.flows.files import FlowFile, read_flows
    from flow_assembler.model.diagnostics import Diagnostic
    from flow_assembler.model.errors import (
        ArgumentError,
        BacklogFullError,
        FlowAssemblerError,
        FlowError,
        MustPauseError,
        NotRetriableError,
        RedisFullError,
        RedisRefusedError,
        RedisUnavailableError,
        RequestLostError,
        RestoreError,
        SettingsError,
        TweakRefusedError,
        UnavailableError,
        UnknownFlowError,
        UnknownJobError,
        UnsupportedLfxError,
        WaitTimeoutError,
    )
    from flow_assembler.model.fixes import Change, Fix
    from flow_assembler.model.graph import Edge, Graph, Vertex
    from flow_assembler.model.outcomes import Event, Outcome
    from flow_assembler.model.summary import FlowSummary, JobSummary
    from flow_assembler.runtime.running.restore import restore
    from flow_assembler.settings import Settings

__all__ = [
    "ArgumentError",
    "AsyncClient",
    "BacklogFullError",
    "Change",
    "Client",
    "Delivery",
    "Diagnostic",
    "Edge",
    "Event",
    "Fix",
    "FlowAssemblerError",
    "FlowError",
    "FlowFile",
    "FlowSummary",
    "Graph",
    "JobSummary",
    "MustPauseError",
    "NotRetriableError",
    "Outcome",
    "RedisFullError",
    "RedisRefusedError",
    "RedisUnavailableError",
    "RequestLostError",
    "RestoreError",
    "Settings",
    "SettingsError",
    "TweakRefusedError",
    "UnavailableError",
    "UnknownFlowError",
    "UnknownJobError",
    "UnsupportedLfxError",
    "Vertex",
    "WaitTimeoutError",
    "__version__",
    "assemble",
    "fix",
    "fixer",
    "flow_hash",
    "read_flows",
    "restore",
]

# All that is not listed here is an exception.
_MODULES = {
    "assemble": "assembly",
    "AsyncClient": "client.asynchronous",
    "Client": "client.blocking",
    "Delivery": "client.delivery",
    "fix": "fixing.flows",
    "fixer": "fixing.flows",
    "Change": "model.fixes",
    "Fix": "model.fixes",
    "flow_hash": "flows.canonical",
    "FlowFile": "flows.files",
    "read_flows": "flows.files",
    "Diagnostic": "model.diagnostics",
    "Edge": "model.graph",
    "Graph": "model.graph",
    "Vertex": "model.graph",
    "Event": "model.outcomes",
    "Outcome": "model.outcomes",
    "JobSummary": "model.summary",
    "FlowSummary": "model.summary",
    "restore": "runtime.running.restore",
    "Settings": "settings",
}

if not TYPE_CHECKING:  # A type checker would take every misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES.get(name, 'model.errors')}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
