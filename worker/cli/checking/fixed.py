"""One flow's fix for the command. That a flow has no change to make is remembered."""

from flow_assembler.assembly import Children
from flow_assembler.catalog.components import load_catalog
from flow_assembler.fixes import mendable
from flow_assembler.fixes.moves import FaultyFlow
from flow_assembler.fixing.flows import fix_with
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.codes import CODES
from flow_assembler.model.fixes import Fix
from flow_assembler.settings import Settings
from worker.cli.checking.fields import canvas_of
from worker.cli.checking.remembered import Remembered, Verdict


class Fixed(Verdict):
    fix: Fix
    is_outdated: bool = False  # It can run, and `--all` has a change for it.


def fix_one(
    settings: Settings,
    remembered: Remembered[Fixed],
    file: FlowFile,
    children: Children,
    *,
    everything: bool,
    reviewed: bool,
) -> Fixed:
    if file.fault:
        return Fixed(outcome=(failed := Fix.failed(file.fault)).before, fix=failed)
    if known := remembered.get(file):
        named = known.outcome.named(file.name)
        return known.model_copy(update={"fix": known.fix.model_copy(update={"before": named, "after": named})})
    found = fix_with(settings, children, file.data, everything=everything, reviewed=reviewed)
    before = found.before
    is_spared = not everything and before.runnable and bool(before.diagnostics)
    is_outdated = is_spared and bool(mendable(FaultyFlow(canvas_of(file), before.diagnostics, load_catalog(settings))))
    fixed = Fixed(outcome=before, fix=found, is_outdated=is_outdated)
    # A change that was tried and left may have failed for a passing cause.
    if not (found.changes or found.to_review or any(each.rule not in CODES for each in found.left_to_do)):
        remembered.put(file, fixed)
    return fixed
