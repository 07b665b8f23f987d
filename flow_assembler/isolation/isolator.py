"""Runs constructors in a child process, and decides when that child has to be replaced."""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache

from flow_assembler.catalog.components import load_catalog
from flow_assembler.catalog.kernel import protection_for
from flow_assembler.isolation.child_handle import ChildDiedReadingError, ChildGoneError, ChildHandle, JobClock
from flow_assembler.isolation.fork_server import RESTART_SECONDS
from flow_assembler.isolation.preloads import Preloads
from flow_assembler.model.base import to_json
from flow_assembler.model.construction import Construction, DiagnosticDraft, Trial
from flow_assembler.settings import Settings, env_name

_UNTRUSTED = Construction(
    diagnostics=[
        DiagnosticDraft(
            code="not-constructed",
            cause="was not checked, since its code is not installed and there is no sandbox to run it in",
            hint=f"Check it on Linux, or set {env_name('sandbox')}=off if you trust the flow.",
            field="code",
        )
    ]
)


class Isolator:
    """Uses one child at a time. Not for use by several threads."""

    def __init__(
        self,
        address: Path,
        settings: Settings,
        on_restart: Callable[[str], None] | None = None,
        is_abandoned: Callable[[], bool] = bool,
        preloads: Preloads | None = None,
    ) -> None:
        """Once `is_abandoned` holds, `construct` ends the child and raises `AbandonedError`."""
        self._is_abandoned = is_abandoned
        self._address, self._settings, self._on_restart = address, settings, on_restart
        self._catalog, self._protection = load_catalog(settings), protection_for(settings)
        self._child: ChildHandle | None = None
        self._spare: ChildHandle | None = None  # Forked ahead, once the child may serve only one tenant.
        self._jobs = 0
        self._owner: str | None = None  # The tenant whose own code the child has run.
        self._tenants: set[str] = set()  # Those whose flows it has seen.
        self._confirmed: LRUCache[bytes, bool] = LRUCache(1024)
        self.preloads = preloads or Preloads(address, settings)

    def construct(self, trial: Trial, tenant: str, clock: JobClock) -> dict[str, Construction]:
        is_wary = self._protection == "trusted-source-only"
        allowed = [
            key for key, each in trial.wanted.items() if not is_wary or self._catalog.is_trusted(each.source_sha256)
        ]
        left_out = dict.fromkeys(trial.wanted.keys() - allowed, _UNTRUSTED)
        return left_out | (self._construct(trial, allowed, tenant, clock) if allowed else {})

    def _construct(self, trial: Trial, vertex_ids: list[str], tenant: str, clock: JobClock) -> dict[str, Construction]:
        custom = {sha256: text for sha256, text in trial.sources.items() if not self._catalog.is_shipped(sha256)}
        # A child's memory still holds the flows that it has served, and custom code could search it for their secrets.
        is_prying = custom and self._protection == "sandbox" and self._tenants - {tenant}
        if is_prying or self._owner not in (None, tenant):
            self._replace("tenant")
        # The child has the shipped sources.
        request, was_used = b"%b\n%b" % (to_json(custom), trial.graph), self._jobs > 0
        constructions = self._ask(request, vertex_ids, clock)
        # What an earlier flow left behind unnoticed must not be blamed on this one. A timeout is never cached, and
        # waiting it out twice would hold the slot for twice as long.
        if was_used and self._is_in_doubt(trial, constructions):
            self._replace("confirm")
            stands = not any(each.stops_others for each in constructions.values())
            sound = {key: each for key, each in constructions.items() if stands and not each.is_faulty}
            again = self._ask(request, [key for key in vertex_ids if key not in sound], clock)
            self._confirmed.update(dict.fromkeys(_faults(trial, again), True))
            constructions = sound | again
        self._tenants.add(tenant)
        if custom:
            self._owner = tenant
        self.preloads.after_constructing(trial, constructions)
        self._settle()
        return constructions

    def _is_in_doubt(self, trial: Trial, constructions: Mapping[str, Construction]) -> bool:
        """Not if a fresh child has confirmed these faults, as when a broken flow is saved again."""
        if any(each.stops_others for each in constructions.values()):
            codes = {draft.code for each in constructions.values() for draft in each.diagnostics}
            return any(each.is_faulty for each in constructions.values()) and "component-timeout" not in codes
        return not all(map(self._confirmed.get, _faults(trial, constructions)))

    def warm_up(self) -> None:
        with suppress(ChildGoneError):
            self._child = self._child or ChildHandle(self._address, self._settings, self._is_abandoned)
            if self._owner is not None:
                self._spare = self._spare or ChildHandle(self._address, self._settings, self._is_abandoned)

    def close(self) -> None:
        for child in filter(None, (self._child, self._spare)):
            child.close()
        self._child, self._spare, self._jobs, self._owner = None, None, 0, None
        self._tenants.clear()

    def _ask(self, request: bytes, vertex_ids: list[str], clock: JobClock) -> dict[str, Construction]:
        # An idle child may have been killed, or the fork server with it, which the worker then starts again.
        # Each try takes a new child, and the last one's death is the flow's verdict, so this is no plain retry.
        for pause in (0.0, RESTART_SECONDS, None):
            try:
                self._child = self._child or ChildHandle(self._address, self._settings, self._is_abandoned)
                return dict(zip(vertex_ids, self._child.construct(request, vertex_ids, clock), strict=False))
            except BaseException as error:
                self._replace("lost")
                if pause is None and isinstance(error, ChildDiedReadingError):
                    hint = f"Make the flow smaller, or raise {env_name('child_memory_bytes')}."
                    draft = DiagnosticDraft(code="component-crashed", cause=f"was not constructed: {error}", hint=hint)
                    return {vertex_ids[0]: Construction(diagnostics=[draft])}
                if pause is None or not isinstance(error, ChildGoneError):
                    raise
                time.sleep(pause)
        raise AssertionError

    def _settle(self) -> None:
        self._jobs += 1
        if not self._child or self._child.is_spoilt:
            self._replace("fault")
        elif self._jobs >= self._settings.child_max_jobs:
            self._replace("age")
        self.warm_up()

    def _replace(self, cause: str) -> None:
        spare = None
        if cause != "lost":  # What took the child may have taken the spare.
            spare, self._spare = self._spare, None
        self.close()
        self._child = spare
        if self._on_restart:
            self._on_restart(cause)


def _faults(trial: Trial, constructions: Mapping[str, Construction]) -> list[bytes]:
    """A missing module or bad syntax is the source's. What code has raised may be due to any of these vertices."""
    faulty = [(trial.wanted[key], each) for key, each in constructions.items() if each.is_faulty]
    shown: list[object] = [(wanted.source_sha256, each) for wanted, each in faulty]
    if any(draft.may_pass for _, each in faulty for draft in each.diagnostics):
        shown.append([(wanted.digest, each) for wanted, each in faulty])
    return [hashlib.sha256(to_json(each)).digest() for each in shown]
