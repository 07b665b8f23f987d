"""Compares all of Langflow's flows with Redis, and mends what differs. Of several Langflow processes, one does it."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

from cachetools import TTLCache

from flow_assembler.langflow import database
from flow_assembler.langflow.database import Header
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.langflow.mirror import Mirror, Submitted, describes
from flow_assembler.model.errors import (
    BacklogFullError,
    RedisFullError,
    UnavailableError,
    UnknownJobError,
    WaitTimeoutError,
)
from flow_assembler.runtime.server_policy import rules_for
from flow_assembler.settings import MIB
from flow_assembler.store import jobs, status
from flow_assembler.store.ledger import Record, Standing
from flow_assembler.store.operations import Deadline

_LOOK_SECONDS = 1
_TURN_SECONDS = 20
_RETRY_SECONDS = 5
_RETRY_REFUSED_SECONDS = 60
_COMPLAINT_SECONDS = 300
# A flow that hangs, or whose entry a full Redis keeps evicting, would otherwise take a slot in every pass.
_RESUBMIT_SECONDS = 3600
_BATCH = 200
# Enough to keep many workers busy, and little enough to leave Redis's memory to saves and runs.
_MOST_JOBS = 32
_MOST_BYTES = 32 * MIB


class _TurnOverError(Exception):
    pass


class Reconciler:
    def __init__(self, mirror: Mirror, stopping: threading.Event) -> None:
        self._mirror, self._settings, self._run, self._stopping = mirror, mirror.settings, mirror.run, stopping
        self._token = uuid4().hex
        self._conditions: object = None
        self._environments: set[str] = set()
        self._next_look = Deadline(0)

    def request_pass(self) -> None:
        self._conditions = None

    def work(self) -> None:
        complaints: TTLCache[type, bool] = TTLCache(100, _COMPLAINT_SECONDS)
        while not self._stopping.is_set():
            try:
                self._look_around()
                if self._run(self._mirror.ledger.turn("begin", self._token, _TURN_SECONDS)):
                    self._take_turn()
            except BaseException as error:
                if type(error) not in complaints and not self._stopping.is_set():
                    log.error("flow-assembler cannot reconcile, and keeps trying. %s", cause_of(error))
                    complaints[type(error)] = True
            self._stopping.wait(_LOOK_SECONDS)

    def _look_around(self) -> bool:
        """Asks for a pass, and says so, if the workers' environments or Langflow's policy have changed."""
        self._environments = self._run(status.read_activity(self._settings)).live_environments
        conditions = (self._environments, rules_for(is_superuser=False))
        has_changed = conditions != self._conditions
        if has_changed:
            self._run(self._mirror.ledger.request_pass())
        self._conditions = conditions
        return has_changed

    def _take_turn(self) -> None:
        pause: float = _RETRY_SECONDS
        try:
            with suppress(_TurnOverError):
                self._reconcile()
                pause = self._settings.plugin_reconcile_seconds
        except (BacklogFullError, RedisFullError):
            pause = _RETRY_REFUSED_SECONDS
            raise
        finally:
            self._run(self._mirror.ledger.turn("end", self._token, pause))

    def _reconcile(self) -> None:
        recorded = self._run(self._mirror.ledger.read_all())
        headers = self._mirror.database.run(database.read_headers())
        for flow_id in recorded.keys() - {header.flow_id for header in headers}:
            self._update(flow_id, 0)
        if not self._environments:
            return  # A worker's arrival brings another pass.

        waiting: deque[Submitted] = deque()
        for header, record, standing in self._standings(sorted(headers, key=lambda header: -header.revision)):
            self._keep_turn()
            if record and standing.has_open_job:
                waiting.append(Submitted(record, 0))
                if describes(record, header):
                    continue
            if not self._is_settled(header, record, standing):
                while len(waiting) >= _MOST_JOBS or sum(each.size for each in waiting) >= _MOST_BYTES:
                    self._wait_for(waiting.popleft().record)
                if submitted := self._update(header.flow_id, standing.revision or 0):
                    waiting.append(submitted)
            elif not record:  # Release 0.1 or `warm` submitted it.
                adopted = Record(tenant=header.owner, revision=header.revision)
                self._run(self._mirror.ledger.write({header.flow_id: adopted}))

    def _standings(self, headers: list[Header]) -> Iterator[tuple[Header, Record | None, Standing]]:
        ledger = self._mirror.ledger
        for start in range(0, len(headers), _BATCH):
            batch = {header.flow_id: header for header in headers[start : start + _BATCH]}
            records = self._run(ledger.read(list(batch)))
            unrecorded = {flow_id: Record(tenant=header.owner, revision=0) for flow_id, header in batch.items()}
            for flow_id, standing in self._run(ledger.standings(unrecorded | records)).items():
                yield batch[flow_id], records.get(flow_id), standing

    def _is_settled(self, header: Header, record: Record | None, standing: Standing) -> bool:
        if not (record or standing.was_read):
            return False  # It may be a refusal, under a policy that is no longer known.
        record = record or Record(tenant=header.owner, revision=header.revision)
        if not describes(record, header):
            return False
        age = time.time() - record.submitted_at
        is_recent = age < _RESUBMIT_SECONDS
        if standing.may_pass and age >= min(self._settings.fault_ttl_seconds << record.retries, _RESUBMIT_SECONDS):
            return False  # Its cause may be gone. If not, each wait is twice as long.
        if record.is_blank or (standing.failed_in in self._environments and is_recent):
            return True
        is_current = standing.revision is not None and standing.revision >= header.revision
        return is_current and standing.environment in self._environments and (is_recent or not standing.lacks_entry)

    def _update(self, flow_id: str, outranking: int) -> Submitted | None:
        self._keep_turn()
        try:
            return self._mirror.update(flow_id, uuid4().hex, "warmup", outranking)
        except UnavailableError:
            raise
        except Exception as error:
            log.error("flow-assembler did not submit flow %s. %s", flow_id, cause_of(error))
            return None

    def _wait_for(self, record: Record) -> None:
        # If no worker serves warm-ups, the pass ends, so that the next one can drop what has gone meanwhile.
        patience = Deadline(self._settings.plugin_reconcile_seconds)
        while not patience.has_passed:
            self._keep_turn()
            with suppress(WaitTimeoutError):
                with suppress(UnknownJobError):
                    self._run(jobs.wait(self._settings, record.job_id, record.tenant, _LOOK_SECONDS))
                return
        raise _TurnOverError

    def _keep_turn(self) -> None:
        if self._next_look.has_passed:
            self._next_look = Deadline(_LOOK_SECONDS)
            if self._stopping.is_set() or self._look_around():
                raise _TurnOverError
            if not self._run(self._mirror.ledger.turn("keep", self._token, _TURN_SECONDS)):
                raise _TurnOverError
