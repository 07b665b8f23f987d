"""`check`: the pipeline with no Redis."""

import sys
from collections import Counter
from functools import partial
from typing import Annotated

from typer import Exit, Option

from flow_assembler.fixing.flows import count_mendable
from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.model.graph import Graph
from flow_assembler.settings import Settings, load_settings
from worker.cli.calls import with_calls_followed
from worker.cli.gate import Gate
from worker.cli.local_assembly import local_assembler
from worker.cli.options import AsJson, DryRun, Exclude, Instantiate, Notes, Paths, Untrusted
from worker.cli.output import terminal
from worker.cli.output.progress import count_for_the_bar
from worker.cli.output.tally import Format, Tally


def check(
    paths: Paths,
    instantiate: Instantiate = True,
    dry_run: DryRun = True,
    untrusted: Untrusted = False,
    strict: Annotated[bool, Option("--strict", help="Turn warnings into errors, except for an empty secret.")] = False,
    ignore: Annotated[
        list[str] | None, Option(metavar="CODE", help="Neither print this diagnostic nor fail for it. Repeatable.")
    ] = None,
    exclude: Exclude = None,
    format: Annotated[Format, Option(help="`github` prints annotations, and `sarif` one SARIF log.")] = "text",
    notes: Notes = False,
    as_json: AsJson = False,
) -> None:
    """Assemble flows here, with no Redis and no cache. A flow that cannot run fails the check.

    --strict, --ignore and --exclude add to the [tool.flow-assembler] table of the nearest pyproject.toml.
    """
    settings = load_settings(sandbox="auto" if untrusted else None)
    if untrusted and instantiate and sys.platform == "win32":
        terminal.tell("Windows has no sandbox, so no component is constructed.")
        instantiate = False
    gate = Gate(strict=strict, ignore=ignore or (), exclude=exclude or ())
    total = count_for_the_bar(paths, settings, gate.excludes)
    tally = Tally(total, as_json=as_json, form=format, notes=notes, must_run=True)
    file, met_other_json, mendable = None, False, Counter[bool]()
    with local_assembler(settings, instantiate=instantiate, dry_run=dry_run) as assemble, tally:
        files = read_flows(paths, settings=settings, exclude=gate.excludes)
        for file, whole in with_calls_followed((file, assemble(file)) for file in files):
            outcome = gate.applied_to(whole, partial(_structure, file, settings))
            tally.add(file, outcome, ignored=len(whole.diagnostics) - len(outcome.diagnostics))
            met_other_json |= any(found.code == "not-a-flow" for found in outcome.diagnostics)
            mendable[outcome.runnable] += count_mendable(file.data, outcome.diagnostics, settings)
    if mendable[False]:
        terminal.tell(f"`flow-assembler fix` has a change for {terminal.count(mendable[False], 'finding')}.")
    if mendable[True]:
        findings = terminal.count(mendable[True], "finding")
        terminal.tell(f"`flow-assembler fix --all` has a change for {findings} in flows that can run.")
    if file is None:
        terminal.tell("Every file is excluded, so nothing was checked.")
    elif met_other_json:
        terminal.tell("--exclude leaves out a file that is not meant to be a flow.")
    raise Exit(tally.exit_status)


def _structure(file: FlowFile, settings: Settings) -> Graph | None:
    with local_assembler(settings, instantiate=False) as assemble:
        return assemble(file).graph
