"""The command line's exit statuses."""

from flow_assembler.model.errors import FlowAssemblerError, UnavailableError, UnknownJobError

OK = 0
FLOW_AT_FAULT = 1
WRONG_USAGE = 2
UNAVAILABLE = 3
READER_LEFT = 141  # As a shell reports SIGPIPE.


def exit_status(error: FlowAssemblerError) -> int:
    return UNAVAILABLE if isinstance(error, UnavailableError | UnknownJobError) else WRONG_USAGE
