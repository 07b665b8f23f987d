"""Turns saved Langflow flows into validated, executable graphs. This is the whole public interface.

Importing it loads neither lfx nor Celery.
"""

from flow_assembler.assembly import assemble
from flow_assembler.client import AsyncClient, Client, Delivery
from flow_assembler.flows.canonical import flow_hash
from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.errors import (
    ArgumentError,
    BacklogFullError,
    FlowAssemblerError,
    FlowError,
    MustPauseError,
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
from flow_assembler.model.graph import Edge, Graph, Vertex
from flow_assembler.model.outcomes import Event, Outcome
from flow_assembler.model.summary import FlowSummary
from flow_assembler.runtime.restore import restore
from flow_assembler.settings import Settings
from flow_assembler.version import __version__

__all__ = [
    "ArgumentError",
    "AsyncClient",
    "BacklogFullError",
    "Client",
    "Delivery",
    "Diagnostic",
    "Edge",
    "Event",
    "FlowAssemblerError",
    "FlowError",
    "FlowFile",
    "FlowSummary",
    "Graph",
    "MustPauseError",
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
    "flow_hash",
    "read_flows",
    "restore",
]
