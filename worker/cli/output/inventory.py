"""The inventory as a table, as JSON lines, or as what its flows need."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import islice

from flow_assembler.model.summary import FlowSummary
from worker.cli.output import terminal

_PACKAGE_NAME = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)
_LINES_A_WRITE = 250
_OF_LANGFLOW = ("Owner", "Endpoint", "Last run", "Called by")  # Shown only if a flow has something there.
USES_TITLES = ["Models", "Variables", "Packages", "Components"]


def print_lines(flows: Iterable[FlowSummary]) -> int:
    """Each of these returns the number of flows."""
    number, rest = 0, iter(flows)
    while lines := [flow.to_json() for flow in islice(rest, _LINES_A_WRITE)]:
        terminal.print_raw(b"\n".join(lines))
        number += len(lines)
    return number


def print_table(flows: Iterable[FlowSummary], *, hidden: Collection[str]) -> int:
    listed = sorted(flows, key=_urgency)
    unused = [title for title in _OF_LANGFLOW if not any(map(_COLUMNS[title], listed))]
    columns = {title: cell for title, cell in _COLUMNS.items() if title not in (*hidden, *unused)}
    if rows := [[cell(flow) or "-" for cell in columns.values()] for flow in listed]:
        terminal.print_rows(list(columns), rows)
    return len(rows)


def print_requirements(flows: Iterable[FlowSummary], *, as_json: bool) -> int:
    listed = list(flows)
    users = Counter(package for flow in listed if flow.uses for package in flow.uses.packages)
    for package, number in sorted(users.items()):
        if not _PACKAGE_NAME.fullmatch(package):
            terminal.tell(f"A flow imports {package!r}, which is no package's name, so it is left out.")
        elif as_json:
            terminal.print_json({"package": package, "flows": number})
        else:
            terminal.print_raw(package.encode())
    # As comments, so that pip can still read the list.
    for (kind, name), number in sorted(Counter(each for flow in listed for each in _on_the_server(flow)).items()):
        if as_json:
            terminal.print_json({kind.replace("-", "_"): name, "flows": number})
        else:
            terminal.print_raw(f"# {kind} {name!r}".encode())
    return len(listed)


def _on_the_server(flow: FlowSummary) -> set[tuple[str, str]]:
    references = flow.references.items if flow.references else []
    return {(each.kind, each.name) for each in references if each.kind not in ("module", "empty-field")}


def _urgency(flow: FlowSummary) -> tuple[bool, float]:
    """First what fails and is in use, by its last run."""
    fails = not flow.runnable or bool(flow.runs and flow.runs.last_failed)
    is_urgent = fails and bool(flow.runs or flow.called_by or flow.endpoint)
    return not is_urgent, -flow.runs.last_at.timestamp() if is_urgent and flow.runs else 0


def _last_run(flow: FlowSummary) -> str | None:
    if not (runs := flow.runs):
        return None
    failure = ", failed" if runs.last_failed else ", an earlier one failed" if runs.failed_at else ""
    age = terminal.age((datetime.now(UTC) - runs.last_at).total_seconds())
    return age + failure + (f" at {runs.failed_vertex}" if runs.failed_vertex else "")


def _status(flow: FlowSummary) -> str:
    cannot_run = flow.status == "assembled" and not flow.runnable
    return flow.status + ", cannot run" * cannot_run + ", stale" * flow.stale


def _used(kind: str, flow: FlowSummary) -> str:
    return ",".join(getattr(flow.uses, kind)) if flow.uses else "?"


_COLUMNS: dict[str, Callable[[FlowSummary], str | None]] = {
    "Tenant": lambda flow: flow.tenant,
    "Owner": lambda flow: flow.owner,
    "Flow": lambda flow: flow.flow_id,
    "Name": lambda flow: flow.name,
    "Endpoint": lambda flow: flow.endpoint,
    "Status": _status,
    "Ran": lambda flow: f"{flow.dry_run.ran}/{flow.dry_run.vertices}" if flow.dry_run else None,
    "Age": lambda flow: terminal.age(flow.age_seconds),
    "Last run": _last_run,
    "Called by": lambda flow: ",".join(flow.called_by),
    "Codes": lambda flow: ",".join(flow.codes),
    **{title: partial(_used, title.lower()) for title in USES_TITLES},
}
