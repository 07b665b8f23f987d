"""The command line. `commands` has a file for each command, and `output` what they print."""

import io
import sys

from flow_assembler.model.errors import FlowAssemblerError
from worker.cli.app import app
from worker.exit_status import exit_status


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="flow-assembler")
    except FlowAssemblerError as error:
        from worker.cli.output import terminal

        terminal.complain(error)
        sys.exit(exit_status(error))
