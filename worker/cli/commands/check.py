"""`check`: the pipeline with no Redis."""

from typing import Annotated

from typer import Exit, Option

from flow_assembler.flows.files import read_flows
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import load_settings
from worker.cli.local_assembly import local_assembler
from worker.cli.options import AsJson, Instantiate, Paths
from worker.cli.output.tally import Tally, count_for_the_bar


def check(
    paths: Paths,
    instantiate: Instantiate = True,
    strict: Annotated[bool, Option("--strict", help="Turn warnings into errors.")] = False,
    tenant: Annotated[str | None, Option(hidden=True)] = None,  # So that `check` takes what `assemble` takes.
    as_json: AsJson = False,
) -> None:
    """Assemble flows here, with no Redis and no cache."""
    settings = load_settings()
    tally = Tally(count_for_the_bar(paths, settings), as_json=as_json)
    with local_assembler(settings, instantiate=instantiate) as assemble, tally:
        for file in read_flows(paths, settings=settings):
            outcome = assemble(file)
            tally.add(file, _with_warnings_as_errors(outcome) if strict else outcome)
    raise Exit(tally.exit_status)


def _with_warnings_as_errors(outcome: Outcome) -> Outcome:
    raised = [
        found.model_copy(update={"severity": "error"}) if found.severity == "warning" else found
        for found in outcome.diagnostics
    ]
    return Outcome.from_diagnostics(raised, outcome.flow_hash, outcome.graph)
