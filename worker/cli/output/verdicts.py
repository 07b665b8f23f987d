"""An outcome in words: one line for the flow, and its diagnostics in the manner of rustc."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from flow_assembler.model.diagnostics import Diagnostic, by_severity, shorten
from flow_assembler.model.dry_run import REASONS
from flow_assembler.model.outcomes import Outcome
from worker.cli.output.terminal import count, line

_STATUS_STYLES = {"assembled": "bold green", "rejected": "bold red", "failed": "bold magenta", "superseded": "dim"}
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "cyan"}
_MOST_SHOWN = 50


def verdict(
    subject: str,
    outcome: Outcome,
    advised: set[object] | None = None,
    *,
    notes: bool = True,
    ignored: int = 0,
    is_stale: bool = False,
) -> Iterator[Text]:
    """`advised` is kept between the flows of one report, so that a warning's advice is given once.

    Without `notes`, they are folded into one line.
    """
    facts = []
    if graph := outcome.graph:
        facts += [count(len(graph.vertices), "component"), count(len(graph.edges), "edge")]
    if outcome.status == "assembled":
        facts += [outcome.dry_run.extent if outcome.dry_run else "no dry run"]
    severities = Counter(found.severity for found in outcome.diagnostics)
    facts += [count(severities[severity], severity) for severity in ("error", "warning") if severities[severity]]
    facts += [f"{ignored:,} ignored"] if ignored else []
    facts += [f"hash {outcome.flow_hash[:12]}"] if outcome.flow_hash else []
    facts += ["cached"] if outcome.cached else []
    will_fail = cannot_run(outcome)
    status = (f"{outcome.status:<10}", "bold yellow" if will_fail else _STATUS_STYLES[outcome.status])
    yield line(
        status,
        subject,
        (", but cannot run" if will_fail else "", "bold red"),
        (", stale" if is_stale else "", "bold yellow"),
        (f"  ({', '.join(facts)})" if facts else "", "dim"),
    )
    yield from diagnostics([found for found in outcome.diagnostics if notes or found.severity != "note"], advised)
    if severities["note"] and not notes:
        codes = Counter(found.code for found in outcome.diagnostics if found.severity == "note")
        folded = ", ".join(f"{number:,} {code}" for code, number in sorted(codes.items()))
        yield line("  ", (count(severities["note"], "note"), _SEVERITY_STYLES["note"]), f": {folded}")
    if notes and outcome.dry_run:
        for each in outcome.dry_run.not_reached[:_MOST_SHOWN]:
            yield line(("  not reached", "cyan"), f": {shorten(each.vertex_id)} {REASONS[each.why]}.")


def cannot_run(outcome: Outcome) -> bool:
    """Langflow loads the flow, and a run of it fails."""
    return outcome.status == "assembled" and not outcome.runnable


def diagnostics(found: Sequence[Diagnostic], advised: set[object] | None = None) -> Iterator[Text]:
    advised = set() if advised is None else advised
    for each in by_severity(found)[:_MOST_SHOWN]:
        heading = (f"{each.severity}[{each.code}]", _SEVERITY_STYLES[each.severity])
        yield line("  ", heading, (" stops the run" if each.stops_run else "", "bold red"), f": {each.message}")
        if each.severity != "error" and not each.stops_run and (each.code, each.hint) in advised:
            continue
        advised.add((each.code, each.hint))
        if where := location_of(each):
            yield line(("    --> ", "blue"), where)
        if each.hint:
            yield line(("    help: ", "blue"), each.hint)
    if len(found) > _MOST_SHOWN:
        yield line(f"  ... and {len(found) - _MOST_SHOWN:,} more; --json prints them all.")


def location_of(found: Diagnostic) -> str:
    parts = [
        f"{found.edge.source} -> {found.edge.target}" if found.edge else found.vertex_id,
        found.field and f"field {found.field}",
        found.line and f"line {found.line}",
        found.column and f"column {found.column}",
    ]
    return ", ".join(shorten(part) for part in parts if part)
