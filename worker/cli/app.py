"""The program: its help, its version, and the list of its commands."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Exit, Option
from typer.core import TyperGroup

from flow_assembler.version import __version__

# Each is the function of that name in the file of that name, in `commands`.
_SUMMARIES = {
    "check": "Assemble flows here, with no Redis.",
    "fix": "Mend flows that are broken or outdated, and prove each change.",
    "assemble": "Send flows through the queue, and wait for their outcomes.",
    "worker": "Take jobs from Redis until stopped.",
    "warm": "Fill the cache from files or from Langflow.",
    "results": "Print the events on the result streams.",
    "flows": "List each flow's latest verdict, and what it uses.",
    "show": "Show one graph: its layers, groups, links and diagnostics.",
    "status": "Show the workers, the queues, the consumers and the cache.",
    "jobs": "List the jobs that wait and run, or that have failed.",
    "cancel": "End jobs that wait or run.",
    "retry": "Submit the flows of failed jobs again.",
    "dead-letters": "List, replay or discard unacknowledged events.",
    "drop": "Remove a cached flow, a tenant or a consumer group.",
}


class _Commands(Mapping[str, Any]):
    """Imports only the command that is asked for, since all together take a second."""

    def __getitem__(self, name: str) -> Any:
        if name not in _SUMMARIES:
            raise KeyError(name)
        function = name.replace("-", "_")
        if name != "worker":  # pydantic would read every installed package's metadata, to look for plugins.
            os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        from worker.cli.env_option import with_env_file

        module = import_module(f"worker.cli.commands.{function}")
        command = typer.Typer(add_completion=False, rich_markup_mode=None)
        command.command(name)(with_env_file(getattr(module, function)))
        return typer.main.get_command(command)

    def __iter__(self) -> Iterator[str]:
        return iter(_SUMMARIES)

    def __len__(self) -> int:
        return len(_SUMMARIES)


class _Program(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _Commands()  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))


app = typer.Typer(
    cls=_Program,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Its boxes cut long names short.
    pretty_exceptions_enable=False,  # They would print local variables, and with them secrets.
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 all assembled, 1 a flow was rejected or failed, or `check` found that it cannot run, "
    "2 wrong usage, 3 no Redis or no worker.",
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
