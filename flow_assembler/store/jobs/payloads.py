"""A job's payload as Redis holds it: one Zstandard frame from our clients, or plain JSON from any other producer."""

import zstandard

from flow_assembler.flows import limits
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings

_LEVEL = 1  # A starter flow shrinks to about a fifth. Level 4 would save a seventh of that, in thrice the time.
_SMALLEST_WORTH_PACKING = 1024


def pack(flow: bytes) -> bytes:
    # Input that only looks like a frame is wrapped too, so that the worker judges the very bytes that were given.
    if len(flow) < _SMALLEST_WORTH_PACKING and not is_packed(flow):
        return flow
    return zstandard.compress(flow, _LEVEL)


def is_packed(payload: bytes) -> bool:
    """No JSON starts like a frame, in any encoding."""
    return payload.startswith(zstandard.FRAME_HEADER)


def unpack(payload: bytes, settings: Settings) -> bytes:
    """A frame must state its size. That is held to the limit before a byte is unpacked, and the frame to that."""
    if not is_packed(payload):
        return payload
    try:
        size = zstandard.frame_content_size(payload)
        limits.enforce("max_flow_bytes", size, settings)
        return zstandard.ZstdDecompressor().decompress(payload, allow_extra_data=False)
    except zstandard.ZstdError:
        message = "The input is compressed, but is not one whole Zstandard frame that states its size."
        raise FlowError(diagnose("invalid-json", message, "Submit the flow as plain JSON.")) from None
