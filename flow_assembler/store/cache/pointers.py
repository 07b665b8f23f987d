"""Reads latest pointers. Each holds its event, so no graph is read. Only `latest` renews a pointer's life."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple, get_args

import orjson

from flow_assembler.model.base import Model
from flow_assembler.model.codes import Severity
from flow_assembler.model.graph import Graph
from flow_assembler.model.outcomes import Event
from flow_assembler.model.summary import Amendment, FlowSummary
from flow_assembler.settings import Settings
from flow_assembler.store import amendments, status
from flow_assembler.store.cache import entries
from flow_assembler.store.keys import Name, Tenant, TenantKeys, flow_ref, segment, split_ref, tenants_root
from flow_assembler.store.redis.operations import Operation, ask, compute, scan, send
from flow_assembler.store.redis.scripts import Script

_READ_LATEST = Script("read_latest")
_PAGE = 250
_SEVERITIES = get_args(Severity)
_SEVERITY_AND_CODE = itemgetter("severity", "code")
# A pointer starts with its job's revision and the time of its submission, as in lua/includes/pointers.lua.
_SUBMITTED = slice(19, 38)
_EVENT = slice(_SUBMITTED.stop, None)
# What a summary takes from the plugin's amendment.
_OF_FLOW, _OF_VERDICT = ("owner", "endpoint", "runs", "called_by"), ("status", "runnable", "codes", "findings")


class Pointer(NamedTuple):
    summary: FlowSummary
    predates_usage: bool  # Release 0.1 wrote it, so only its graph shows what it uses.


class Working(NamedTuple):
    revision: int
    graph: Graph


class FlowCounts(Model):
    assembled: int = 0
    rejected: int = 0
    failed: int = 0
    cannot_run: int = 0  # Among the assembled.
    stale: int = 0


class Pointers:
    """In the order of their keys: by tenant, and then by flow id."""

    def __init__(self, settings: Settings, tenant: Tenant = None, *, all_tenants: bool = False) -> None:
        self._settings = settings
        root = f"{tenants_root(settings.prefix)}*" if all_tenants else TenantKeys(settings.prefix, tenant).root
        self._pattern = f"{root}:latest:*"
        self._keys: list[str] | None = None
        self._live: set[str] = set()

    def next_page(self) -> Operation[list[Pointer] | None]:
        """None at the end. A flow that is gone or damaged by now is left out."""
        if self._keys is None:
            self._live = (yield from status.read_activity(self._settings)).live_environments
            self._keys = sorted((yield from scan(self._pattern)), key=lambda key: key.split(":"))
        page, self._keys = self._keys[:_PAGE], self._keys[_PAGE:]
        if not page:
            return None
        (seconds, microseconds), stored = yield from send(("TIME",), ("MGET", *page))
        added = yield from amendments.read(self._settings, [_flow_of(self._settings, key) for key in page])
        return (yield from compute(partial(self._read, stored, added, int(seconds) * 10**6 + int(microseconds))))

    def _read(self, stored: list[bytes | None], added: Mapping[tuple[str, str], Amendment], now: int) -> list[Pointer]:
        """`now` is in microseconds."""
        pointers = []
        for pointer in filter(None, stored):
            try:
                # Not as an `Event`, since to validate all its diagnostics would be most of the work.
                event = orjson.loads(pointer[_EVENT])
                event["codes"] = _gravest_first(frozenset(map(_SEVERITY_AND_CODE, event["diagnostics"])))
                event["stale"] = event["environment"] not in self._live
                event["age_seconds"] = max(now - int(pointer[_SUBMITTED]), 0) // 1000 / 1000
                event.setdefault("runnable", event["status"] == "assembled")
                if amendment := added.get((event["tenant"], event["flow_id"])):
                    is_current = amendment.is_about(event["flow_hash"], event["environment"])
                    event |= {name: getattr(amendment, name) for name in _OF_FLOW + _OF_VERDICT * is_current}
                pointers.append(Pointer(FlowSummary.model_validate(event), "uses" not in event))
            except (ValueError, KeyError, TypeError):
                continue
        return pointers


@lru_cache(maxsize=1024)
def _gravest_first(found: frozenset[tuple[str, str]]) -> tuple[str, ...]:
    graded = sorted((_SEVERITIES.index(severity), code) for severity, code in found)
    return tuple(dict.fromkeys(code for _, code in graded))


def latest(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[Event | None]:
    stored = yield from ask(_READ_LATEST(settings, flow=flow_ref(tenant, flow_id)))
    try:
        return Event.from_json(stored) if stored else None
    except ValueError:
        return None


def last_working(settings: Settings, flow_id: Name, tenant: Tenant) -> Operation[Working | None]:
    """The flow's last revision that could run, if a later one cannot."""
    pointer = yield from ask(("GET", TenantKeys(settings.prefix, tenant).of("assembled", flow_id)))
    with suppress(ValueError):
        event = Event.from_json((pointer or b"")[_EVENT])
        if event.runnable and event.flow_hash:
            outcome = yield from entries.read_outcome(settings, tenant, event.flow_hash, event.environment, renew=False)
            return Working(event.revision, outcome.graph) if outcome and outcome.graph else None
    return None


def tenants_of(settings: Settings, flow_id: Name) -> Operation[list[str]]:
    keys = yield from scan(f"{tenants_root(settings.prefix)}*:latest:{segment(flow_id, 'flow_id')}")
    return sorted(_flow_of(settings, key)[0] for key in keys)


def _flow_of(settings: Settings, key: str) -> tuple[str, str]:
    return split_ref(key.removeprefix(tenants_root(settings.prefix)).replace(":latest:", ":", 1))


def events(settings: Settings, tenants: Mapping[str, str]) -> Operation[dict[str, Event]]:
    """Each flow's latest event, for a mapping of flows to their tenants."""
    keys = [TenantKeys(settings.prefix, tenant).of("latest", flow_id) for flow_id, tenant in tenants.items()]
    found = {}
    for flow_id, pointer in zip(tenants, (yield from ask(("MGET", *keys))), strict=True):
        with suppress(ValueError):
            found[flow_id] = Event.from_json((pointer or b"")[_EVENT])
    return found


def count(settings: Settings) -> Operation[FlowCounts]:
    pointers, counts = Pointers(settings, all_tenants=True), Counter[str]()
    while (page := (yield from pointers.next_page())) is not None:
        for flow, _ in page:
            counts[flow.status] += 1
            counts["cannot_run"] += flow.status == "assembled" and not flow.runnable
            counts["stale"] += flow.stale
    return FlowCounts(**counts)
