"""What will go wrong in a run of a flow that Langflow loads. Pure: no lfx, and none of the flow's code runs.

An inspection is one module with a function that calls `report` for what it finds. `inspect(vertex)` sees one vertex,
and its findings are kept in that vertex's record; `inspect_flow(flow)` is for what depends on others. Both see rejected
flows too, as far as they could be read, and any JSON may stand in a field. The inspections that need a live component
are in `runtime/construction/inspections`.
"""

from collections import defaultdict
from collections.abc import Iterable

from flow_assembler.inspections import (
    answers,
    base_class,
    choices,
    class_taken,
    cycles,
    file_paths,
    frozen,
    legacy,
    loops,
    misread_values,
    outdated,
    packages,
    prompts,
    replaced_code,
    skipped_statements,
    unchosen,
    undefined_names,
)
from flow_assembler.inspections.inspected import BoundVertex, InspectedFlow
from flow_assembler.model.records import Finding

# In the order of their diagnostics.
_INSPECTIONS = (
    *(prompts, base_class, class_taken, skipped_statements, undefined_names, misread_values, choices, unchosen),
    *(file_paths, cycles, loops, answers, frozen, packages, replaced_code, outdated, legacy),
)
_STEPS = {module.__name__.rpartition(".")[2]: module for module in _INSPECTIONS}
_OF_A_VERTEX = {step: module.inspect for step, module in _STEPS.items() if hasattr(module, "inspect")}


def inspect(vertex: BoundVertex) -> None:
    for step, inspection in _OF_A_VERTEX.items():
        vertex.step = step
        inspection(vertex)


def inspect_flow(flow: InspectedFlow, findings: Iterable[Finding]) -> None:
    """Reports the vertices' findings too."""
    by_step = defaultdict(list)
    for finding in findings:
        by_step[finding.step].append(finding)
    for step, module in _STEPS.items():
        flow.take(by_step[step])
        if hasattr(module, "inspect_flow"):
            module.inspect_flow(flow)
