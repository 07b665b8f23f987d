"""Finds the most moves that pass the proof together. It tries all at once, and halves a set that fails."""

from collections.abc import Sequence

from flow_assembler.assembly import Children, assemble_with
from flow_assembler.catalog.components import load_catalog
from flow_assembler.fixes import propose
from flow_assembler.fixes.canvas import Canvas
from flow_assembler.fixes.moves import FaultyFlow, Move, StuckError, Workshop
from flow_assembler.fixing.proof import Evidence, difference, harm, is_fatal, is_gain
from flow_assembler.model.base import clone, to_json
from flow_assembler.model.dry_run import DryRunLog
from flow_assembler.model.fixes import Change, Fix
from flow_assembler.model.graph import Json, StoredGraph
from flow_assembler.settings import Settings

MOST_TRIALS = 100


class Search:
    def __init__(self, canvas: Json, settings: Settings, children: Children, *, reviewed: bool) -> None:
        """With `reviewed`, a move is kept even if a run then does something else."""
        self.canvas, self._settings, self._children, self._is_reviewed = canvas, settings, children, reviewed
        self._catalog = load_catalog(settings)
        self._tried: dict[bytes, Evidence] = {}
        self._first = self._now = self._evidence(canvas)
        self._changes: list[Change] = []
        self._to_review: list[Change] = []
        self._stuck: list[Change] = []

    def run(self, *, everything: bool) -> Fix:
        is_wanted = self._first.outcome.status != "failed" and (everything or not self._first.outcome.runnable)
        while is_wanted and self._step():
            pass
        return Fix(
            before=self._first.outcome,
            after=self._now.outcome,
            changes=self._changes,
            to_review=self._to_review,
            left_to_do=[*self._faults_left(), *self._stuck],
            proof="dry-run" if self._now.log else "weaker",
        )

    def _step(self) -> bool:
        """What keeps the flow from running goes first, so that the rest is held to what the flow then does."""
        self._to_review, self._stuck = [], []
        moves = propose(FaultyFlow(Canvas(self.canvas), self._now.outcome.diagnostics, self._catalog))
        has_run = self._first.outcome.runnable
        cures = [each for each in moves if not has_run and any(f.severity != "note" for f in each.findings)]
        others = [each for each in moves if not any(each is cure for cure in cures)]
        return self._keep(cures, may_differ=True) or self._keep(others, may_differ=False)

    def _keep(self, moves: Sequence[Move], *, may_differ: bool) -> bool:
        """Stops at the first set that it keeps, since the other moves were proposed for the flow as it was."""
        if not moves:
            return False
        canvas, made = self._make(moves)
        if not made:
            return False
        forestalled = [move for move in moves if not any(move is each for each, _ in made)]
        moves, changes = [move for move, _ in made], [change for _, change in made]
        if len(self._tried) > MOST_TRIALS and to_json(canvas) not in self._tried:
            self._stuck += [_with(each, f"It was not tried: `fix` makes {MOST_TRIALS} trials.") for each in changes]
            return False
        after = self._evidence(canvas)
        fault = harm(self._now, after, moves)
        must_differ = len(moves) == 1 and is_gain(self._now, after, moves[0])
        doubt = next((each.doubt for each in moves if each.doubt), None)
        doubt = doubt or (None if may_differ or must_differ else difference(self._now, after))
        if not fault and (not doubt or (self._is_reviewed and len(moves) == 1)):
            self.canvas, self._now = canvas, after
            self._changes += [_with(each, doubt) for each in changes]
            return True
        if len(moves) > 1:
            halves = moves[: len(moves) // 2], moves[len(moves) // 2 :]
            return any(self._keep(part, may_differ=may_differ) for part in (*halves, forestalled))
        if not fault:
            self._to_review.append(_with(changes[0], doubt))
        elif not moves[0].is_guess:
            self._stuck.append(_with(changes[0], fault))
        return self._keep(forestalled, may_differ=may_differ)

    def _make(self, moves: Sequence[Move]) -> tuple[Json, list[tuple[Move, Change]]]:
        made: list[tuple[Move, Change]] = []
        canvas = clone(self.canvas)
        shop = Workshop(Canvas(canvas), self._catalog, self._children.make_node)
        for number, move in enumerate(moves):
            change = Change(rule=move.rule, vertex_id=move.vertex_id, component=move.component, texts=[])
            try:
                texts = move.make(shop)
            except StuckError as error:  # It may have got halfway.
                stuck = change.model_copy(update={"texts": ["is not updated"], "reason": str(error)})
                self._stuck += [] if move.is_guess or stuck in self._stuck else [stuck]
                return self._make([*moves[:number], *moves[number + 1 :]])
            made += [(move, change.model_copy(update={"texts": texts}))] if texts else []
        return canvas, made

    def _evidence(self, canvas: Json) -> Evidence:
        logs: list[DryRunLog | None] = []

        def dry_run(graph: StoredGraph) -> DryRunLog | None:
            logs.append(self._children.dry_run(graph) if self._children.dry_run else None)
            return logs[0]

        if (data := to_json(canvas)) not in self._tried:
            outcome = assemble_with(data, self._settings, self._children.construct, dry_run)
            self._tried[data] = Evidence(outcome.model_copy(update={"graph": None}), logs[0] if logs else None)
        return self._tried[data]

    def _faults_left(self) -> list[Change]:
        places = Canvas(self.canvas).places
        return [
            Change.of(found, places[found.vertex_id].name) if found.vertex_id in places else Change.of(found)
            for found in self._now.outcome.diagnostics
            if is_fatal(found)
        ]


def _with(change: Change, reason: str | None) -> Change:
    return change.model_copy(update={"reason": reason})
