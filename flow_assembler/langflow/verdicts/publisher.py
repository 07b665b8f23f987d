"""Notices when a flow's verdict changes, and writes it to Redis. Of several Langflow processes, one does it."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

from flow_assembler.langflow import database
from flow_assembler.langflow.alerts.watch import Watch
from flow_assembler.langflow.listener import KINDS_BY_TABLE
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.langflow.mirror import Mirror
from flow_assembler.langflow.references import files
from flow_assembler.langflow.verdicts.judge import Judge, Judgement, callers_of
from flow_assembler.langflow.verdicts.runs import RunLog
from flow_assembler.model.errors import UnavailableError
from flow_assembler.runtime.in_langflow import server_lookups
from flow_assembler.store import amendments, setups, status
from flow_assembler.store.redis.operations import Deadline
from flow_assembler.store.setups import Setup

_LOOK_SECONDS = 1
_TURN_SECONDS = 20
_RUNS_SECONDS = 2
# A flow's own uploads have no row, so nothing tells of their deletion.
_DISK_SECONDS, _S3_SECONDS = 3, 60
# Each kind of work waits at least this many times as long as it took, which leaves Langflow its time.
_REST = 10
_MOST_AWAITED = 200


class _Known(NamedTuple):
    owner: str
    kinds: frozenset[str]  # Of its references.
    callees: list[str]


class Publisher:
    def __init__(self, mirror: Mirror, judge: Judge, watch: Watch, stopping: threading.Event) -> None:
        self._mirror, self._settings, self._run, self._judge = mirror, mirror.settings, mirror.run, judge
        self._stopping, self._token = stopping, uuid4().hex
        self._watch = watch
        self._runs = RunLog(mirror.database)
        self._known: dict[str, _Known] = {}
        self._due: set[str] = set()  # Flows and tables.
        self._setup: Setup | None = None
        self._next_round = self._next_whole_round = self._next_runs = self._next_files = Deadline(0)

    def work(self) -> None:
        last_fault: type | None = None
        while not self._stopping.wait(_LOOK_SECONDS):
            try:
                if self._has_turn():
                    self._look()
                last_fault = None
            except BaseException as error:
                self._next_whole_round = Deadline(0)  # Notices may have been lost.
                self._next_round = Deadline(_RUNS_SECONDS)
                # The reconciler tells of an outage.
                if not isinstance(error, UnavailableError) and type(error) is not last_fault:
                    log.error("flow-assembler cannot publish verdicts, and keeps trying. %s", cause_of(error))
                last_fault = type(error)
        with suppress(UnavailableError):
            self._run(self._mirror.submissions.judging_turn("end", self._token, 0))

    def _has_turn(self) -> bool:
        turn = self._mirror.submissions.judging_turn
        if self._run(turn("keep", self._token, _TURN_SECONDS)):
            return True
        self._next_whole_round = Deadline(0)  # Another process has taken the notices, or Redis has lost them.
        return self._run(turn("begin", self._token, _TURN_SECONDS))

    def _look(self) -> None:
        setup, name = server_lookups.setup(), ("langflow", self._mirror.submissions.install)
        self._run(setups.publish(self._settings, setup, *name, has_changed=setup != self._setup))
        self._setup = setup
        self._due |= self._run(self._mirror.submissions.take_notices())
        if self._next_runs.has_passed:
            start = time.monotonic()
            self._due |= self._runs.catch_up()
            self._next_runs = Deadline(max(_RUNS_SECONDS, _REST * (time.monotonic() - start)))
        if self._next_files.has_passed:
            self._due.add("file")
            self._next_files = Deadline(_DISK_SECONDS if files.is_local() else _S3_SECONDS)
        if self._next_round.has_passed:
            start = time.thread_time()
            self._round()
            self._next_round = Deadline(_REST * (time.thread_time() - start))
            self._watch.tell_what_is_due()

    def _round(self) -> None:
        is_whole, flow_ids = self._next_whole_round.has_passed, self._affected()
        self._due = set()
        if not (is_whole or flow_ids):
            return
        headers = self._mirror.database.run(database.read_headers(ids=None if is_whole else flow_ids))
        live = self._run(status.read_activity(self._settings)).live_environments
        judged = self._judge.judge(headers, self._runs.by_flow, live)
        asked = list(self._known) if is_whole else flow_ids
        self._due |= self._remember(judged, asked)
        self._publish(judged)
        self._watch.observe(judged, asked, is_whole=is_whole)
        awaited = sorted((each.verdict.saved_at, key) for key, each in judged.items() if each.verdict.pending)
        self._due |= {flow_id for _, flow_id in awaited[-_MOST_AWAITED:]}
        if is_whole:
            self._run(amendments.renew(self._settings, {header.owner for header in headers}))
            self._next_whole_round = Deadline(self._settings.plugin_reconcile_seconds)

    def _affected(self) -> set[str]:
        """The flows that are due, those that refer to a table that is, and all that may call one of these."""
        kinds = {kind for table in self._due for kind in KINDS_BY_TABLE.get(table, ())}
        flow_ids = self._due - KINDS_BY_TABLE.keys()
        flow_ids |= {flow_id for flow_id, known in self._known.items() if known.kinds & kinds}
        owners = {self._known[flow_id].owner if flow_id in self._known else None for flow_id in flow_ids}
        callers = ((flow_id, known.owner) for flow_id, known in self._known.items() if "flow" in known.kinds)
        return flow_ids | {flow_id for flow_id, owner in callers if owner in owners or None in owners}

    def _remember(self, judged: dict[str, Judgement], asked: Collection[str]) -> set[str]:
        """Returns the other flows that have gained or lost a caller."""
        before = {flow_id: self._known.pop(flow_id) for flow_id in asked if flow_id in self._known}
        for flow_id, (case, *_) in judged.items():
            self._known[flow_id] = _Known(
                case.header.owner, frozenset(each.kind for each in case.references), case.callees
            )
        gone = [(known.owner, flow_id) for flow_id, known in before.items() if flow_id not in judged]
        self._run(amendments.remove(self._settings, gone))
        old = {(flow_id, callee) for flow_id, known in before.items() for callee in known.callees}
        new = {(flow_id, callee) for flow_id, each in judged.items() for callee in each.case.callees}
        return {callee for _, callee in old ^ new} - judged.keys()

    def _publish(self, judged: dict[str, Judgement]) -> None:
        callers = callers_of({flow_id: known.callees for flow_id, known in self._known.items()})
        now = {(each.case.header.owner, key): each.amendment(callers[key]) for key, each in judged.items()}
        before = self._run(amendments.read(self._settings, now))
        changed = {flow: amendment for flow, amendment in now.items() if amendment != before.get(flow)}
        self._run(amendments.write(self._settings, changed))
