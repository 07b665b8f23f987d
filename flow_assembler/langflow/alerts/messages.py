"""The words of an alert."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from flow_assembler.langflow.page.views import PREFIX
from flow_assembler.langflow.verdicts.verdict import Verdict
from flow_assembler.model.diagnostics import shorten
from flow_assembler.runtime.in_langflow.server_lookups import own_url
from flow_assembler.settings import Settings

_MOST_NAMED = 10
_LONGEST_FAULT = 400
# Chat services make links, mentions and markup of these, and each has its own way to escape them, or none.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b", "[": "(", "]": ")", "`": "'"})


class Alert(NamedTuple):
    title: str
    body: str
    kind: Literal["failure", "success"]


def one(flow: Verdict, settings: Settings, *, is_broken: bool) -> Alert:
    title = f"Langflow: {_text(flow.name)} {'can no longer run' if is_broken else 'can run again'}"
    lines = [f"Flow: {_text(flow.name)}", f"Owner: {_text(flow.owner_name)}"]
    lines += [f"Fault: {_first_fault(flow)}"] * is_broken
    link = f"{_home(settings)}flows/{flow.flow_id}/page"
    return Alert(title, "\n".join([*lines, link]), "failure" if is_broken else "success")


def many(broke: Sequence[Verdict], recovered: Sequence[Verdict], settings: Settings) -> Alert:
    counts, lines = [], []
    for flows, what in ((broke, "can no longer run"), (recovered, "can run again")):
        if flows:
            counts.append(f"{len(flows):,} flow{'s' * (len(flows) > 1)} {what}")
            lines.append(f"{counts[-1]}:")
            for flow in sorted(flows, key=lambda each: (each.runs is None, each.name))[:_MOST_NAMED]:
                fault = f": {shorten(_first_fault(flow))}" if flows is broke else ""
                lines.append(f"- {_text(flow.name)} ({_text(flow.owner_name)}){fault}")
            lines += [f"- and {len(flows) - _MOST_NAMED:,} more"] * (len(flows) > _MOST_NAMED)
    body = "\n".join([*lines, f"{_home(settings)}?everyone=true"])
    return Alert(f"Langflow: {', and '.join(counts)}", body, "failure" if broke else "success")


def _first_fault(flow: Verdict) -> str:
    return _text(flow.diagnostics[0].message, _LONGEST_FAULT) if flow.diagnostics else "It has no components."


def _text(text: str, length: int = 100) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069]+", " ", shorten(text, length)).translate(_INERT)


def _home(settings: Settings) -> str:
    return f"{(settings.alert_langflow_url or own_url()).rstrip('/')}{PREFIX}/"
