"""What a Redis says of itself, and whether it will do."""

import re

from flow_assembler.model.errors import RedisRefusedError
from flow_assembler.settings import Settings
from flow_assembler.store.redis import address, faults
from flow_assembler.store.redis.address import Node
from flow_assembler.store.redis.operations import Operation, RoundTrip

_OLDEST_VERSION = 7


def facts(info: object) -> dict[str, str]:
    """Those in a reply to INFO. An ACL may forbid that, and then there are none."""
    text = info.decode(errors="replace") if isinstance(info, bytes) else ""
    return dict(re.findall(r"^(\w+):(.*?)\r$", text, re.MULTILINE))


def check(settings: Settings) -> Operation[Node | None]:
    """Raises if we cannot work with this Redis. If it is a replica in a cluster, returns its primary."""
    found, redis = facts((yield RoundTrip([("INFO",)]))[0]), faults.redis_at(settings)
    if found and int(found["redis_version"].partition(".")[0]) < _OLDEST_VERSION:
        raise RedisRefusedError(f"{redis} is too old: version {_OLDEST_VERSION}.0 or later is needed.")
    if found.get("cluster_enabled") != "1":
        return None
    (slots,) = yield RoundTrip([("CLUSTER", "SLOTS")])
    primaries = {tuple(node[:2]) for _, _, node, *_ in slots} if isinstance(slots, list) else set()
    if len(primaries) > 1:
        raise RedisRefusedError(
            f"{redis} is a cluster of {len(primaries)} shards, and only one shard is supported. To grow past one "
            "primary, run a Redis and workers for each set of tenants."
        )
    if "{" not in settings.prefix:
        raise faults.needs_hash_tag(settings)
    own_host = address.parse(settings).options.get("host")
    if not (primaries and own_host and found["role"] == "slave"):
        return None
    host, port = primaries.pop()
    return host.decode() if host else own_host, port
