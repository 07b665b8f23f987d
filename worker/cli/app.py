"""The program: its help, its version, and the list of its commands."""

from typing import Annotated

import typer
from typer import Exit, Option

from flow_assembler.version import __version__
from worker.cli.commands import assemble, check, dead_letters, drop, flows, results, show, status, warm, worker

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Its boxes cut long names short.
    pretty_exceptions_enable=False,  # They would print local variables, and with them secrets.
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 all assembled, 1 a flow was rejected or failed, 2 wrong usage, 3 no Redis or no worker.",
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"flow-assembler {__version__}")
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Turns saved Langflow flows into validated, cached, executable graphs."""


for command in (
    check.check,
    assemble.assemble,
    worker.worker,
    warm.warm,
    results.results,
    flows.flows,
    show.show,
    status.status,
    dead_letters.dead_letters,
    drop.drop,
):
    app.command()(command)
