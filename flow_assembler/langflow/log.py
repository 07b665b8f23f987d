"""The plugin's log, which Langflow takes into its own."""

import logging

from flow_assembler.model.errors import FlowAssemblerError

log = logging.getLogger("flow_assembler.langflow")


def cause_of(error: BaseException) -> str:
    """Only our own messages are shown. Another's may quote a flow, secrets and all."""
    return f"{error.code}: {error}" if isinstance(error, FlowAssemblerError) else f"It raised {type(error).__name__}."
