"""Asks the workers for flows' fixes, and reads them."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from flow_assembler.langflow import database
from flow_assembler.langflow.database import Header
from flow_assembler.langflow.mirror import Mirror
from flow_assembler.langflow.verdicts.verdict import Verdict
from flow_assembler.model.errors import FixRefusedError, LangflowError
from flow_assembler.model.fixes import Fix
from flow_assembler.runtime.in_langflow import server_policy
from flow_assembler.store import fixes, status

# Each slot that makes one is lost to other jobs meanwhile.
_MOST_AT_ONCE = 8
CHANGED = "The flow has changed since this preview, so the fix was not made. Look at a new one."


class Preview(NamedTuple):
    header: Header
    digest: str
    fix: Fix | None = None  # None while a worker is at it.
    obstacle: str | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self.fix or self.obstacle)


class Previews:
    """Its methods block."""

    def __init__(self, mirror: Mirror) -> None:
        self._settings, self._run, self._database = mirror.settings, mirror.run, mirror.database

    def of(self, flows: Sequence[tuple[Header, Verdict]], *, reviewed: bool) -> list[Preview]:
        """Call it again until all are ready."""
        environment = self._environment()
        tickets = [_ticket(header, environment, reviewed) for header, _ in flows]
        known = self._run(fixes.read(self._settings, tickets))
        waiting = [ticket for ticket, fix in known.items() if fix is None]
        self._run(fixes.call_slots(self._settings, waiting, environment))
        previews = []
        for (header, verdict), ticket in zip(flows, tickets, strict=True):
            obstacle = _obstacle(verdict)
            # Only a current verdict tells whether the policy lets a worker have the flow.
            if ticket not in known and not obstacle and verdict.current and len(waiting) < _MOST_AT_ONCE:
                self._order(header, ticket, environment, reviewed)
                waiting.append(ticket)
            previews.append(Preview(header, ticket.digest, known.get(ticket), obstacle))
        return previews

    def fixed_canvas(self, header: Header, digest: str) -> bytes:
        environment = self._environment()
        tickets = (_ticket(header, environment, reviewed) for reviewed in (False, True))
        if not (ticket := next((each for each in tickets if each.digest == digest), None)):
            raise FixRefusedError(CHANGED)
        if not (canvas := self._run(fixes.read_flow(self._settings, ticket))):
            raise FixRefusedError("This preview has expired, or has no change to make. Look at a new one.")
        return canvas

    def _order(self, header: Header, ticket: fixes.Ticket, environment: str, reviewed: bool) -> None:
        row = self._database.run(database.read_flow(header.flow_id))
        if row and row.canvas and row.header.revision == header.revision:
            rules = server_policy.rules_for(is_superuser=header.owner_is_superuser)
            wish = fixes.Wish(reviewed=reviewed, trusted_only=rules.admin_only or rules.custom_components_off)
            self._run(fixes.order(self._settings, ticket, environment, wish, row.canvas.encode(errors="surrogatepass")))

    def _environment(self) -> str:
        activity = self._run(status.read_activity(self._settings))
        able = {worker.environment for worker in activity.workers if "large" in worker.queues}
        if not able:
            raise LangflowError("Fixes are made by a worker that serves the queue `large`, and none is running.")
        return activity.environment if activity.environment in able else min(able)


def _ticket(header: Header, environment: str, reviewed: bool) -> fixes.Ticket:
    rules = server_policy.rules_for(is_superuser=header.owner_is_superuser)
    facts = (header.flow_id, header.revision, environment, rules.name, reviewed)
    return fixes.Ticket(header.owner, hashlib.sha256(repr(facts).encode()).hexdigest()[:32])


def _obstacle(verdict: Verdict) -> str | None:
    if verdict.condition == "empty":
        return "It has no components."
    is_blocked = any(found.code == "blocked-component" for found in verdict.diagnostics)
    return "It has a component that Langflow's policy blocks. Remove that first." if is_blocked else None
