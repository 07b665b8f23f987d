"""The inventory as a table, as JSON lines, or as the packages that its flows need."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import islice

from flow_assembler.model.summary import FlowSummary
from worker.cli.output import terminal

_PACKAGE_NAME = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)
_LINES_A_WRITE = 250
USES_TITLES = ["Models", "Variables", "Packages", "Components"]


def print_lines(flows: Iterable[FlowSummary]) -> int:
    """Each of these returns the number of flows."""
    number, rest = 0, iter(flows)
    while lines := [flow.to_json() for flow in islice(rest, _LINES_A_WRITE)]:
        terminal.print_raw(b"\n".join(lines))
        number += len(lines)
    return number


def print_table(flows: Iterable[FlowSummary], *, hidden: Collection[str]) -> int:
    columns = {title: cell for title, cell in _COLUMNS.items() if title not in hidden}
    if rows := [[cell(flow) or "-" for cell in columns.values()] for flow in flows]:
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
    return len(listed)


def _status(flow: FlowSummary) -> str:
    cannot_run = flow.status == "assembled" and not flow.runnable
    return flow.status + ", cannot run" * cannot_run + ", stale" * flow.stale


def _used(kind: str, flow: FlowSummary) -> str:
    return ",".join(getattr(flow.uses, kind)) if flow.uses else "?"


_COLUMNS: dict[str, Callable[[FlowSummary], str | None]] = {
    "Tenant": lambda flow: flow.tenant,
    "Flow": lambda flow: flow.flow_id,
    "Name": lambda flow: flow.name,
    "Status": _status,
    "Ran": lambda flow: f"{flow.dry_run.ran}/{flow.dry_run.vertices}" if flow.dry_run else None,
    "Age": lambda flow: terminal.age(flow.age_seconds),
    "Codes": lambda flow: ",".join(flow.codes),
    **{title: partial(_used, title.lower()) for title in USES_TITLES},
}
