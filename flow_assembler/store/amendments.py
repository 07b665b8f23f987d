"""What the plugin has published on each flow, for those who read only Redis. A flow is its tenant and its id."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from flow_assembler.model.summary import Amendment
from flow_assembler.settings import Settings
from flow_assembler.store.keys import TenantKeys
from flow_assembler.store.redis.operations import Command, Operation, send

Flow = tuple[str, str]


def read(settings: Settings, flows: Iterable[Flow]) -> Operation[dict[Flow, Amendment]]:
    by_tenant, found = _by_tenant(flows), {}
    commands = [("HMGET", _key(settings, tenant), *flow_ids) for tenant, flow_ids in by_tenant.items()]
    replies = (yield from send(*commands)) if commands else []
    for (tenant, flow_ids), stored in zip(by_tenant.items(), replies, strict=True):
        for flow_id, data in zip(flow_ids, stored, strict=True):
            with suppress(ValueError):
                if data:
                    found[tenant, flow_id] = Amendment.from_json(data)
    return found


def write(settings: Settings, amendments: Mapping[Flow, Amendment]) -> Operation[None]:
    commands: list[Command] = []
    for tenant, flow_ids in _by_tenant(amendments).items():
        fields = (part for flow_id in flow_ids for part in (flow_id, amendments[tenant, flow_id].to_json()))
        key = _key(settings, tenant)
        commands += [("HSET", key, *fields), ("EXPIRE", key, settings.pointer_ttl_seconds)]
    if commands:
        yield from send(("MULTI",), *commands, ("EXEC",))


def renew(settings: Settings, tenants: Iterable[str]) -> Operation[None]:
    if commands := [("EXPIRE", _key(settings, tenant), settings.pointer_ttl_seconds) for tenant in tenants]:
        yield from send(*commands)


def remove(settings: Settings, flows: Iterable[Flow]) -> Operation[None]:
    if commands := [("HDEL", _key(settings, tenant), *flow_ids) for tenant, flow_ids in _by_tenant(flows).items()]:
        yield from send(*commands)


def _by_tenant(flows: Iterable[Flow]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for tenant, flow_id in flows:
        grouped[tenant].append(flow_id)
    return grouped


def _key(settings: Settings, tenant: str) -> str:
    return TenantKeys(settings.prefix, tenant).amendments
