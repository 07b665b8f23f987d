"""`check`: the pipeline with no Redis."""

from typing import Annotated

from typer import Exit, Option

from flow_assembler.flows.files import read_flows
from flow_assembler.settings import load_settings
from worker.cli.gate import Gate
from worker.cli.local_assembly import local_assembler
from worker.cli.options import AsJson, Instantiate, Notes, Paths
from worker.cli.output import terminal
from worker.cli.output.tally import Format, Tally, count_for_the_bar


def check(
    paths: Paths,
    instantiate: Instantiate = True,
    strict: Annotated[bool, Option("--strict", help="Turn warnings into errors.")] = False,
    ignore: Annotated[
        list[str] | None, Option(metavar="CODE", help="Neither print this diagnostic nor fail for it. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave out these files, named as in a .gitignore. Repeatable.")
    ] = None,
    format: Annotated[Format, Option(help="`github` prints annotations, and `sarif` one SARIF log.")] = Format.text,
    notes: Notes = False,
    tenant: Annotated[str | None, Option(hidden=True)] = None,  # So that `check` takes what `assemble` takes.
    as_json: AsJson = False,
) -> None:
    """Assemble flows here, with no Redis and no cache.

    --strict, --ignore and --exclude add to the [tool.flow-assembler] table of the nearest pyproject.toml.
    """
    settings = load_settings()
    gate = Gate(strict=strict, ignore=ignore or (), exclude=exclude or ())
    tally = Tally(count_for_the_bar(paths, settings, gate.excludes), as_json=as_json, form=format, notes=notes)
    file, met_other_json = None, False
    with local_assembler(settings, instantiate=instantiate) as assemble, tally:
        for file in read_flows(paths, settings=settings, exclude=gate.excludes):
            whole = assemble(file)
            outcome = gate.applied_to(whole)
            tally.add(file, outcome, ignored=len(whole.diagnostics) - len(outcome.diagnostics))
            met_other_json |= any(found.code == "not-a-flow" for found in outcome.diagnostics)
    if file is None:
        terminal.tell("Every file is excluded, so nothing was checked.")
    elif met_other_json:
        terminal.tell("--exclude leaves out a file that is not meant to be a flow.")
    raise Exit(tally.exit_status)
