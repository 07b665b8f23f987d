"""`fix`: mends flows in files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Annotated

from typer import Exit, Option

from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.flows.writing import write_back
from flow_assembler.model.errors import ArgumentError, FlowError
from flow_assembler.model.fixes import Change, Fix
from flow_assembler.settings import load_settings
from worker.cli.checking.cores import on_every_core
from worker.cli.checking.fixed import Fixed, fix_one
from worker.cli.checking.gate import Gate
from worker.cli.checking.remembered import Remembered
from worker.cli.local_assembly import children_here
from worker.cli.options import AsJson, Cache, DryRun, Exclude, Paths, Untrusted
from worker.cli.output import fixes, terminal
from worker.cli.output.progress import Bar, count_for_the_bar
from worker.exit_status import FLOW_AT_FAULT, OK


def fix(
    paths: Paths,
    everything: Annotated[bool, Option("--all", help="Also update the flows that work.")] = False,
    write: Annotated[bool, Option("--write", help="Make the changes. Without it, they are only shown.")] = False,
    reviewed: Annotated[bool, Option("--reviewed", help="Also make the changes that are listed to review.")] = False,
    dry_run: DryRun = True,
    untrusted: Untrusted = False,
    exclude: Exclude = None,
    cache: Cache = True,
    as_json: AsJson = False,
) -> None:
    """Mend flows that are broken or will fail. A change is kept only if the flow's verdict is no worse for it.

    The exit status is 1 if a flow cannot run even with the changes, or if a file could not be written.
    """
    if write and "-" in paths:
        raise ArgumentError("--write needs files: a flow from standard input has no place to be written to.")
    settings, gate = load_settings(sandbox="auto" if untrusted else None), Gate(exclude=exclude or ())
    counts = Counter[str]()
    bar = Bar(count_for_the_bar(paths, settings, gate.excludes), is_text=not as_json)
    remembered = Remembered(Fixed, settings, dry_run, everything, reviewed, is_on=cache)
    fix_here = partial(fix_one, settings, remembered, everything=everything, reviewed=reviewed)
    files = read_flows(paths, settings=settings, exclude=gate.excludes)
    with (
        remembered,
        children_here(settings, dry_run=dry_run) as local,
        closing(on_every_core(fix_here, files, local)) as results,
        bar,
    ):

        def counted() -> Iterator[tuple[FlowFile, Fix]]:
            for file, fixed in results:
                counts["outdated"] += fixed.is_outdated
                bar.advance()
                yield file, fixed.fix

        for path, of_one_file in groupby(counted(), lambda each: each[0].path):
            for file, found in _written(path, list(of_one_file), counts) if write and path else of_one_file:
                _count(found, counts)
                if as_json:
                    terminal.print_json(
                        found.without_flow() | {"origin": file.origin, "written": write and bool(found.flow)}
                    )
                elif found.changes or found.to_review or found.left_to_do:
                    bar.console.print(*fixes.describe(file.origin, found), sep="\n")
    (terminal.err if as_json else terminal.out).print(fixes.summary(counts, is_written=write))
    raise Exit(FLOW_AT_FAULT if counts["failing"] or counts["unwritten"] else OK)


def _written(path: str, fixed: list[tuple[FlowFile, Fix]], counts: Counter[str]) -> list[tuple[FlowFile, Fix]]:
    try:
        if replacements := [(file, found.flow) for file, found in fixed if found.flow]:
            write_back(path, replacements)
    except FlowError as error:
        counts["unwritten"] += 1
        left = [Change.of(error.diagnostic)]
        return [(file, Fix(before=found.before, after=found.before, left_to_do=left)) for file, found in fixed]
    return fixed


def _count(found: Fix, counts: Counter[str]) -> None:
    counts["flows"] += 1
    counts["changed"] += bool(found.changes)
    counts["cured"] += found.after.runnable and not found.before.runnable
    counts["failing"] += not found.after.runnable
    counts["to review"] += bool(found.to_review)
