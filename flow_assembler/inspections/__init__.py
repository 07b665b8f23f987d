"""What will go wrong in a run of a flow that Langflow loads. Pure: no lfx, and none of the flow's code runs.

An inspection is one module with a function `inspect(flow)`, which calls `flow.report` for what it finds. It sees
rejected flows too, as far as they could be read, and any JSON may stand in a field.
"""

from collections.abc import Callable

from flow_assembler.inspections.inspected import InspectedFlow

_INSPECTIONS: tuple[Callable[[InspectedFlow], None], ...] = ()


def inspect(flow: InspectedFlow) -> None:
    for inspection in _INSPECTIONS:
        inspection(flow)
