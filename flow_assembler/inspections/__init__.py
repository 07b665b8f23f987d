"""What will go wrong in a run of a flow that Langflow loads. Pure: no lfx, and none of the flow's code runs.

An inspection is one module with a function `inspect(flow)`, which calls `flow.report` for what it finds. It sees
rejected flows too, as far as they could be read, and any JSON may stand in a field. The inspections that need a live
component are in `runtime/construction/inspections`.
"""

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
from flow_assembler.inspections.inspected import InspectedFlow

_INSPECTIONS = (
    prompts.inspect,
    base_class.inspect,
    class_taken.inspect,
    skipped_statements.inspect,
    undefined_names.inspect,
    misread_values.inspect,
    choices.inspect,
    unchosen.inspect,
    file_paths.inspect,
    cycles.inspect,
    loops.inspect,
    answers.inspect,
    frozen.inspect,
    packages.inspect,
    replaced_code.inspect,
    outdated.inspect,
    legacy.inspect,
)


def inspect(flow: InspectedFlow) -> None:
    for inspection in _INSPECTIONS:
        inspection(flow)
