"""`check`: the pipeline with no Redis."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import load_settings
from worker.cli.checking.baseline import Baseline
from worker.cli.checking.calls import with_calls_followed
from worker.cli.checking.checked import Checked, check_one
from worker.cli.checking.cores import on_every_core
from worker.cli.checking.gate import Gate
from worker.cli.checking.remembered import Remembered
from worker.cli.local_assembly import children_here
from worker.cli.options import AsJson, Cache, DryRun, Exclude, Instantiate, Notes, Paths, Untrusted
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
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Neither print the findings that this file lists nor fail for them.")
    ] = None,
    write_baseline: Annotated[bool, Option("--write-baseline", help="Put today's findings into that file.")] = False,
    cache: Cache = True,
    format: Annotated[Format, Option(help="`github` prints annotations, and `sarif` one SARIF log.")] = "text",
    notes: Notes = False,
    as_json: AsJson = False,
) -> None:
    """Assemble flows here, with no Redis. A flow that cannot run fails the check.

    --strict, --ignore and --exclude add to the [tool.flow-assembler] table of the nearest pyproject.toml.
    """
    settings = load_settings(sandbox="auto" if untrusted else None)
    if untrusted and instantiate and sys.platform == "win32":
        terminal.tell("Windows has no sandbox, so no component is constructed.")
        instantiate = False
    gate = Gate(strict=strict, ignore=ignore or (), exclude=exclude or (), baseline=baseline)
    if write_baseline and not gate.baseline_path:
        raise ArgumentError("--write-baseline needs --baseline FILE, or `baseline` in pyproject.toml.")
    known = Baseline(gate.baseline_path, is_renewed=write_baseline) if gate.baseline_path else None
    total = count_for_the_bar(paths, settings, gate.excludes)
    tally = Tally(total, as_json=as_json, form=format, notes=notes, must_run=True)
    files = read_flows(paths, settings=settings, exclude=gate.excludes)
    file, met_other_json, mendable, with_a_change = None, False, Counter[bool](), dict[str, list[Diagnostic]]()
    with ExitStack() as stack:
        remembered = stack.enter_context(Remembered(Checked, settings, dry_run, is_on=cache and instantiate))
        check_here = partial(check_one, settings, remembered)
        results = ((file, check_here(file, None)) for file in files)
        if instantiate:
            local = stack.enter_context(children_here(settings, dry_run=dry_run))
            results = stack.enter_context(closing(on_every_core(check_here, files, local)))
        stack.enter_context(tally)

        def outcomes() -> Iterator[tuple[FlowFile, Outcome]]:
            for file, checked in results:
                with_a_change[file.origin] = checked.mendable
                yield file, checked.outcome

        for file, whole in with_calls_followed(outcomes()):
            outcome = gate.applied_to(file, whole, known)
            tally.add(file, outcome, ignored=len(whole.diagnostics) - len(outcome.diagnostics))
            met_other_json |= any(found.code == "not-a-flow" for found in outcome.diagnostics)
            shown = {found.message for found in outcome.diagnostics}
            mendable[whole.runnable] += sum(found.message in shown for found in with_a_change.pop(file.origin, ()))
    if known and write_baseline:
        terminal.tell(f"{known.path} now lists {terminal.count(known.write(), 'finding')}.")
    elif known and known.mended:
        terminal.tell(f"{known.path} lists {terminal.count(known.mended, 'finding')} too many. Use --write-baseline.")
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
