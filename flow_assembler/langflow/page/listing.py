"""Sorts and filters the list of flows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlencode

from pydantic import BaseModel

from flow_assembler.langflow.database import Header
from flow_assembler.langflow.verdicts import Verdict

# The gravest first.
Condition = Literal["broken", "will-fail", "unchecked", "warnings", "waiting", "fine", "empty"]

LABELS: dict[Condition, str] = {
    "broken": "Broken",
    "will-fail": "Will fail",
    "unchecked": "Not checked",
    "warnings": "Warnings",
    "waiting": "Waiting",
    "fine": "Fine",
    "empty": "Empty",
}
_PAGE = 100


class Filter(BaseModel):
    q: str = ""
    show: str = ""
    everyone: bool = False
    page: int = 1

    def link(self, **changes: object) -> str:
        changed = self.model_copy(update={"page": 1} | changes)
        return "?" + urlencode(changed.model_dump(exclude_defaults=True))


class Entry(NamedTuple):
    header: Header
    verdict: Verdict
    condition: Condition


class Listing(NamedTuple):
    entries: list[Entry]
    counts: dict[Condition, int]  # Of all that match the text.
    page: int
    pages: int


def condition_of(verdict: Verdict) -> Condition:
    match verdict.status:
        case None:
            return "waiting" if verdict.pending else "empty"
        case "rejected":
            return "broken"
        case "assembled" if not verdict.runnable:
            return "will-fail"
        case "assembled":
            return "warnings" if any(found.severity == "warning" for found in verdict.diagnostics) else "fine"
    return "unchecked"


def list_flows(headers: Sequence[Header], verdicts: Mapping[str, Verdict], wanted: Filter) -> Listing:
    order = get_args(Condition)
    entries = [Entry(each, verdicts[each.flow_id], condition_of(verdicts[each.flow_id])) for each in headers]
    entries = [entry for entry in entries if _mentions(entry, wanted.q.casefold().split(), wanted.everyone)]
    entries.sort(key=lambda entry: (order.index(entry.condition), -entry.header.revision))
    counts = dict(Counter(entry.condition for entry in entries))
    entries = [entry for entry in entries if wanted.show in ("", entry.condition)]
    pages = max(math.ceil(len(entries) / _PAGE), 1)
    page = min(max(wanted.page, 1), pages)
    return Listing(entries[(page - 1) * _PAGE : page * _PAGE], counts, page, pages)


def _mentions(entry: Entry, words: list[str], with_owner: bool) -> bool:
    header = entry.header
    parts = [header.name, header.owner_name if with_owner else "", *(each.code for each in entry.verdict.diagnostics)]
    text = " ".join(parts).casefold() if words else ""
    return all(word in text or word == header.flow_id for word in words)
