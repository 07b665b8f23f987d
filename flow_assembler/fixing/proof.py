"""Whether a changed flow is no worse than it was, and whether it still does the same."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from flow_assembler.fixes.moves import Move
from flow_assembler.model.diagnostics import Diagnostic, by_severity, listing
from flow_assembler.model.dry_run import REASONS, DryRunLog
from flow_assembler.model.outcomes import Outcome

# Each means that a link or a value no longer arrives, which no other gain makes up for.
_LOSSES = (
    *("unknown-input", "input-type-mismatch", "input-overfilled", "input-not-in-code", "value-refused"),
    *("invalid-handles", "no-matched-type", "group-proxy-broken", "invalid-field-value"),
)


class Evidence(NamedTuple):
    outcome: Outcome
    log: DryRunLog | None

    @property
    def standing(self) -> tuple[bool, bool, int]:
        """The greater, the better."""
        outcome = self.outcome
        return outcome.status != "failed", outcome.status == "assembled", -sum(map(is_fatal, outcome.diagnostics))


def is_fatal(found: Diagnostic) -> bool:
    return found.severity == "error" or found.stops_run


def harm(before: Evidence, after: Evidence, moves: Sequence[Move]) -> str | None:
    """Why the moves must not be kept.

    A cure may bring to light a fault that lay behind it. That is allowed only to one move alone, or a harmful one
    could hide behind a helpful one.
    """
    known = {_subject(found) for found in before.outcome.diagnostics}
    new = [each for each in after.outcome.diagnostics if each.severity != "note" and _subject(each) not in known]
    if len(moves) == 1 and after.standing > before.standing:
        new = [found for found in new if found.code in _LOSSES]
    if new or after.standing < before.standing:
        worst, *_ = by_severity(new or after.outcome.diagnostics)
        return f"It would bring another fault: {worst.message}"
    left = set(map(_fault, after.outcome.diagnostics))
    if any(move.findings and left.issuperset(map(_fault, move.findings)) for move in moves):
        return "It does not cure the fault."
    return None


def is_gain(before: Evidence, after: Evidence, move: Move) -> bool:
    """The flow is better, or the moved component now runs where it had a stand-in. Then a run has to differ."""
    if after.standing > before.standing:
        return True
    if not (before.log and after.log and before.log.not_reached.get(move.vertex_id or "") == "database"):
        return False
    return after.log.not_reached.keys() == before.log.not_reached.keys() - {move.vertex_id}


def difference(before: Evidence, after: Evidence) -> str | None:
    """What the earlier dry run did, and the later does not. It may do more, once a fault is out of the way."""
    old, new = before.log, after.log
    if not (old and new):
        return None
    if lost := sorted(new.not_reached.keys() - old.not_reached.keys()):
        return f"The dry run cannot show that it does the same: {lost[0]} then {REASONS[new.not_reached[lost[0]]]}."
    if {call.model for call in old.calls} - {call.model for call in new.calls}:
        return "A run would call another model, or call it at another address."
    tools = [{each for call in log.calls for each in call.tools.items()} for log in (old, new)]
    if old.calls and (other := tools[0] ^ tools[1] if before.outcome.runnable else tools[0] - tools[1]):
        return f"The model would be offered other tools, or be told of them in other words: {_names(other)}."
    prompts = [Counter(call.prompt for call in log.calls) for log in (old, new)]
    if prompts[0] - prompts[1] or (before.outcome.runnable and prompts[1] - prompts[0]):
        return "The model would be sent other prompts."
    if old.answers.items() - new.answers.items():
        return "A run would give another answer."
    return None


def _names(tools: set[tuple[str, str]]) -> str:
    return listing(sorted({name for name, _ in tools}))


def _subject(found: Diagnostic) -> tuple[object, ...]:
    """Without its field, which may have been renamed, and its words, which may name a line that has moved."""
    return found.code, found.vertex_id, found.edge


def _fault(found: Diagnostic) -> object:
    """A line that fails in other words is not cured."""
    return (found.vertex_id, found.field, found.line, is_fatal(found)) if found.line else found.message
