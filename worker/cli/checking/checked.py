"""One flow's verdict for `check`, made or remembered."""

from flow_assembler.assembly import Children, assemble_with
from flow_assembler.catalog.components import load_catalog, load_policy
from flow_assembler.fixes import mendable
from flow_assembler.fixes.moves import FaultyFlow
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.graph import Component
from flow_assembler.model.outcomes import Outcome
from flow_assembler.pipeline import graph_of
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings
from worker.cli.checking.fields import canvas_of, literal_secrets
from worker.cli.checking.remembered import Remembered, Verdict


class Checked(Verdict):
    mendable: list[Diagnostic]  # Those that `fix` has a change for.
    components: dict[str, Component | None]


def check_one(
    settings: Settings, remembered: Remembered[Checked], file: FlowFile, children: Children | None
) -> Checked:
    if file.fault:
        return Checked(outcome=Outcome.from_diagnostics([file.fault]), mendable=[], components={})
    if known := remembered.get(file):
        return _with_graph(known, file, settings)
    construct, dry_run = (children.construct, children.dry_run) if children else (None, None)
    outcome, canvas = assemble_with(file.canonical or file.data, settings, construct, dry_run), canvas_of(file)
    faults = outcome.diagnostics
    checked = Checked(
        outcome=outcome.model_copy(update={"diagnostics": [*faults, *literal_secrets(canvas)]}),
        mendable=mendable(FaultyFlow(canvas, faults, load_catalog(settings))) if faults else [],
        components={each.id: each.component for each in (outcome.graph.vertices if outcome.graph else ())},
    )
    remembered.put(file, _with(checked, graph=None, name=None))
    return checked


def _with_graph(known: Checked, file: FlowFile, settings: Settings) -> Checked:
    """The pipeline makes it again from the file, which is quick."""
    graph = None
    if known.outcome.status == "assembled" and file.canonical:
        graph = graph_of(file.canonical, load_policy(settings), installed_release(), known.components)
    return _with(known, graph=graph, name=file.name, cached=True)


def _with(checked: Checked, **changes: object) -> Checked:
    return checked.model_copy(update={"outcome": checked.outcome.model_copy(update=changes)})
