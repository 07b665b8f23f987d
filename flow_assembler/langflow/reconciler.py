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
from flow_assembler.runtime.in_langflow.server_policy import rules_for
from flow_assembler.settings import MIB
from flow_assembler.store import status
from flow_assembler.store.jobs import producing
from flow_assembler.store.redis.operations import Deadline
from flow_assembler.store.submissions import Record, Standing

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
        self._refused: dict[str, UnavailableError] = {}  # By tenant, in this pass.

    def request_pass(self) -> None:
        self._conditions = None

    def work(self) -> None:
        complaints: TTLCache[type, bool] = TTLCache(100, _COMPLAINT_SECONDS)
        while not self._stopping.is_set():
            try:
                self._look_around()
                if self._run(self._mirror.submissions.turn("begin", self._token, _TURN_SECONDS)):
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
            self._run(self._mirror.submissions.request_pass())
        self._conditions = conditions
        return has_changed

    def _take_turn(self) -> None:
        pause: float = _RETRY_SECONDS
        try:
            with suppress(_TurnOverError):
                self._reconcile()
                pause = self._settings.plugin_reconcile_seconds
            if self._refused:
                raise next(iter(self._refused.values()))
        except (BacklogFullError, RedisFullError):
            pause = min(self._settings.plugin_reconcile_seconds, _RETRY_REFUSED_SECONDS)
            raise
        finally:
            self._run(self._mirror.submissions.turn("end", self._token, pause))

    def _reconcile(self) -> None:
        self._refused = {}
        # A full Redis refuses this write, and the pass may yet make room by what it drops.
        with suppress(RedisFullError):
            self._run(self._mirror.submissions.renew(self._mirror.database.run(database.read_identity())))
        recorded = self._run(self._mirror.submissions.read_all())
        headers = self._mirror.database.run(database.read_headers())
        for flow_id in recorded.keys() - {header.flow_id for header in headers}:
            self._update(flow_id, recorded[flow_id].tenant, 0)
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
                if submitted := self._update(header.flow_id, header.owner, standing.revision or 0):
                    waiting.append(submitted)
            elif not record:  # Another producer, such as `warm`, submitted it.
                adopted = Record(tenant=header.owner, revision=header.revision)
                self._run(self._mirror.submissions.write({header.flow_id: adopted}))

    def _standings(self, headers: list[Header]) -> Iterator[tuple[Header, Record | None, Standing]]:
        submissions = self._mirror.submissions
        for start in range(0, len(headers), _BATCH):
            batch = {header.flow_id: header for header in headers[start : start + _BATCH]}
            records = self._run(submissions.read(list(batch)))
            unrecorded = {flow_id: Record(tenant=header.owner, revision=0) for flow_id, header in batch.items()}
            for flow_id, standing in self._run(submissions.standings(unrecorded | records)).items():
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

    def _update(self, flow_id: str, tenant: str, outranking: int) -> Submitted | None:
        self._keep_turn()
        if tenant in self._refused:
            return None
        try:
            return self._mirror.update(flow_id, uuid4().hex, "warmup", outranking)
        except RedisFullError as error:  # It may be only this tenant's share, so the others go on.
            self._refused[tenant] = error
            return None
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
                    self._run(producing.wait(self._settings, record.job_id, record.tenant, _LOOK_SECONDS))
                return
        raise _TurnOverError

    def _keep_turn(self) -> None:
        if self._next_look.has_passed:
            self._next_look = Deadline(_LOOK_SECONDS)
            if self._stopping.is_set() or self._look_around():
                raise _TurnOverError
            if not self._run(self._mirror.submissions.turn("keep", self._token, _TURN_SECONDS)):
                raise _TurnOverError
