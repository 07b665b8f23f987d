"""The changes that may mend a flow. Pure: no lfx, and none of the flow's code runs. `fixing` proves each.

A rule is one module with a function `propose(flow)`, which yields a `Move` for each change that it would try.
"""

from flow_assembler.fixes import borrowed_imports, braces, edges, moved_imports, successors, switches, update
from flow_assembler.fixes.moves import FaultyFlow, Move
from flow_assembler.model.diagnostics import Diagnostic

# Of two moves that do the same work, the later finds nothing left to do.
_RULES = (successors, update, edges, moved_imports, borrowed_imports, braces, switches)


def propose(flow: FaultyFlow) -> list[Move]:
    return [move for rule in _RULES for move in rule.propose(flow)]


def mendable(flow: FaultyFlow) -> list[Diagnostic]:
    """The findings for which a rule has a move. Only the proof can tell whether it works."""
    wanted = {id(found) for move in propose(flow) if not move.is_blocked for found in move.findings}
    return [found for found in flow.diagnostics if id(found) in wanted]
