"""The inventory as a table, as JSON lines, or as the packages that its flows need."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from flow_assembler.model.summary import FlowSummary
from worker.cli.output import terminal

_PACKAGE_NAME = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)
_UNITS = (("d", 24 * 3600), ("h", 3600), ("min", 60), ("s", 1))
USES_TITLES = ["Models", "Variables", "Packages", "Components"]


def print_lines(flows: Iterable[FlowSummary]) -> int:
    """Each of these returns the number of flows."""
    number = 0
    for flow in flows:
        terminal.print_json(flow)
        number += 1
    return number


def print_table(flows: Iterable[FlowSummary], *, hidden: Collection[str]) -> int:
    rows = [_row(flow) for flow in flows]
    if rows:
        titles = [title for title in rows[0] if title not in hidden]
        terminal.print_rows(titles, ([row[title] for title in titles] for row in rows))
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


def _row(flow: FlowSummary) -> dict[str, str]:
    remarks = ["cannot run"] * (flow.status == "assembled" and not flow.runnable) + ["stale"] * flow.stale
    uses = {title: ",".join(getattr(flow.uses, title.lower())) or "-" if flow.uses else "?" for title in USES_TITLES}
    return {
        "Tenant": flow.tenant,
        "Flow": flow.flow_id,
        "Name": flow.name or "-",
        "Status": ", ".join([flow.status, *remarks]),
        "Age": next(
            (f"{flow.age_seconds // size:.0f} {unit}" for unit, size in _UNITS if flow.age_seconds >= size), "0 s"
        ),
        "Codes": ",".join(flow.codes) or "-",
    } | uses
