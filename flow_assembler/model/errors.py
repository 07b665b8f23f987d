"""Exceptions. A bad flow is normally an outcome; these are for calls that have no outcome to give."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` needs this module, and not pydantic.
    from flow_assembler.model.diagnostics import Diagnostic


class FlowAssemblerError(Exception):
    """The base of all that we raise. `code` is stable."""

    code = "error"


class FlowError(FlowAssemblerError, ValueError):
    """The input cannot be read as a flow, or is past a limit."""

    def __init__(self, diagnostic: "Diagnostic") -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic
        self.code = diagnostic.code

    def __str__(self) -> str:
        return " ".join(filter(None, [self.diagnostic.message, self.diagnostic.hint]))


class SettingsError(FlowAssemblerError, ValueError):
    code = "invalid-setting"


class UnsupportedLfxError(FlowAssemblerError):
    code = "unsupported-lfx"


class UnsupportedPlatformError(FlowAssemblerError):
    code = "unsupported-platform"


class ArgumentError(FlowAssemblerError, ValueError):
    code = "invalid-argument"


class RestoreError(FlowAssemblerError, ValueError):
    code = "restore-refused"


class TweakRefusedError(RestoreError):
    code = "tweak-refused"


class MustPauseError(RestoreError):
    code = "must-pause"


class UnavailableError(FlowAssemblerError):
    """Nothing is wrong with the request: try it again later."""

    code = "unavailable"


class RedisUnavailableError(UnavailableError, ConnectionError):
    code = "redis-unavailable"


class RedisRefusedError(UnavailableError):
    """Redis answered, with a refusal that waiting will not mend: a wrong password, an ACL, an old version."""

    code = "redis-refused"


class RedisFullError(UnavailableError):
    code = "redis-full"


class BacklogFullError(UnavailableError):
    code = "backlog-full"


class NoWorkerError(UnavailableError):
    code = "no-worker"


class ChildUnavailableError(UnavailableError):
    code = "child-unavailable"


class LangflowError(UnavailableError):
    code = "langflow-unavailable"


class WaitTimeoutError(UnavailableError, TimeoutError):
    code = "wait-timeout"


class UnknownJobError(FlowAssemblerError, LookupError):
    code = "unknown-job"


class RequestLostError(UnknownJobError):
    """The job carried a request, which can no longer be read."""

    code = "request-lost"


class NotRetriableError(FlowAssemblerError):
    """The job has not failed, or no longer keeps its flow."""

    code = "not-retriable"


class UnknownFlowError(FlowAssemblerError, LookupError):
    """No assembled revision of this flow id is in the cache."""

    code = "unknown-flow"


class FixRefusedError(FlowAssemblerError):
    """In Langflow, a fix or its undoing was not made. The flow is as it was."""

    code = "fix-refused"

    def __init__(self, message: str, status: int = 409) -> None:
        super().__init__(message)
        self.status = status


def refuse_on_windows(what: str, instead: str) -> None:
    """It cannot fork, or pass files over a Unix socket."""
    if sys.platform == "win32":
        raise UnsupportedPlatformError(f"{what} needs Linux, macOS or WSL. {instead}")
