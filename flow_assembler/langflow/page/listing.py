"""Sorts and filters the list of flows."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Literal, get_args
from urllib.parse import urlencode

from pydantic import BaseModel, ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from flow_assembler.langflow.verdicts.verdict import Condition, Verdict
from flow_assembler.model.base import Model

_FAILING = ("broken", "will-fail", "runs-fail")
_PAGE = 100


class Filter(BaseModel):
    q: str = ""
    show: Condition | Literal[""] = ""
    everyone: bool = False
    page: int = 1

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, read: ValidatorFunctionWrapHandler, field: ValidationInfo) -> object:
        """A link may have been mangled."""
        try:
            return read(value)
        except ValidationError:
            return cls.model_fields[field.field_name or ""].default

    def link(self, **changes: object) -> str:
        changed = self.model_copy(update={"page": 1} | changes)
        return "?" + urlencode(changed.model_dump(exclude_defaults=True))


class Listing(Model):
    flows: list[Verdict]
    counts: dict[Condition, int]  # Of all that match the text.
    total: int  # Of all that match.
    page: int
    pages: int


def list_flows(verdicts: Mapping[str, Verdict], wanted: Filter) -> Listing:
    order, words = get_args(Condition), wanted.q.casefold().split()
    flows = [each for each in verdicts.values() if _mentions(each, words, wanted.everyone)]
    counts = Counter(each.condition for each in flows)
    flows = sorted((each for each in flows if wanted.show in ("", each.condition)), key=_urgency)
    pages = max(math.ceil(len(flows) / _PAGE), 1)
    page = min(max(wanted.page, 1), pages)
    return Listing(
        flows=flows[(page - 1) * _PAGE : page * _PAGE],
        counts={condition: counts[condition] for condition in order if condition in counts or condition == wanted.show},
        total=len(flows),
        page=page,
        pages=pages,
    )


def _urgency(flow: Verdict) -> tuple[object, ...]:
    """First what fails and is in use, by its last run. Then the gravest, by their last save."""
    is_urgent = flow.condition in _FAILING and bool(flow.runs or flow.called_by or flow.endpoint_name)
    last_run = flow.runs.last_at.timestamp() if is_urgent and flow.runs else 0
    return not is_urgent, -last_run, get_args(Condition).index(flow.condition), -flow.saved_at.timestamp(), flow.flow_id


def _mentions(flow: Verdict, words: list[str], with_owner: bool) -> bool:
    names = [flow.name, flow.endpoint_name or "", flow.owner_name if with_owner else ""]
    text = " ".join([*names, *(each.code for each in flow.diagnostics)]).casefold() if words else ""
    return all(word in text or word == flow.flow_id for word in words)
