"""Finds the keys that would stay for ever. One with no TTL must be due some day, by one of the `due` sets."""

from collections import Counter

_PERMANENT = ("state", "submit-script", "groups", "sizes", "failed", "results:", "due:")
_TRANSIENT = (":job:", ":payload:", ":flight:", ":incoming:")
_HOLDS = ("flows", "drafts", "runs")
# One script, so that no worker changes anything between two reads.
_SNAPSHOT = """#!lua flags=no-writes
local found = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1] .. ':*')) do
  local kind, parts = redis.call('TYPE', key).ok, {}
  if kind == 'zset' then parts = redis.call('ZRANGE', key, 0, -1) end
  if kind == 'set' then parts = redis.call('SMEMBERS', key) end
  for _, field in ipairs(kind == 'hash' and redis.call('HKEYS', key) or {}) do
    local value = redis.call('HSTRLEN', key, field) < 30 and redis.call('HGET', key, field):match('^%-?%d+$')
    table.insert(parts, {field, tonumber(value) or 0})
  end
  table.insert(found, {key, redis.call('TTL', key), kind, parts})
end
return found
"""


def leaked_keys(redis, prefix):
    """What should be gone once every job has ended. A wrong count is listed too, since it would leak later."""
    found = redis.eval(_SNAPSHOT, 1, f"{prefix}:state", prefix)
    parts = {key.removeprefix(f"{prefix}:"): dict(each) if kind == "hash" else each for key, _, kind, each in found}
    lasting = {key.removeprefix(f"{prefix}:") for key, life, *_ in found if life == -1}

    def key_of(kind, name):
        return "tenant:" + name.replace(":", f":{kind}:", 1)

    readers = {member for key in parts if key.startswith("due:readers:") for member in parts[key]}
    read = {member.split()[0] for member in readers}
    failed = {member.rpartition(":")[0] for member in parts.get("failed", ())}
    flows, graphs = parts.get("due:flows", ()), parts.get("due:graphs", ())
    due = {key_of(kind, flow) for flow in flows for kind in ("latest", "assembled", "drafts")}
    due |= {key_of(kind, ref) for ref in read for kind in ("readers", "request")}
    due |= {key_of("failed", ref) for ref in failed} | {key_of("entry", name) for name in graphs}
    due |= {key.removeprefix(f"{prefix}:") for key in parts.get("due:keys", ())}

    faults = [key for key in parts if any(kind in key for kind in _TRANSIENT)]
    for key, fields in parts.items():
        if ":entry:" in key and isinstance(fields, dict):
            holds = [field.split(" ", 1) for field in fields if " " in field]
            if Counter(kind for kind, _ in holds) != {kind: fields[kind] for kind in _HOLDS if kind in fields}:
                faults.append(f"{key} has {fields}")
            runs = {holder for kind, holder in holds if kind == "runs"}
            due |= {key} if runs and runs <= readers else set()
        elif ":jobs:" in key and set(fields) <= read | failed:
            due.add(key)

    sizes, timed = Counter(), {"pointers": set(flows), "requests": read}
    for field, size in parts.get("sizes", {}).items():
        kind, _, name = field.partition(":")
        sizes[kind] += size
        if name not in timed.get(kind, graphs) and not (kind == "graphs" and key_of("entry", name) in due):
            faults.append(f"{field} is counted, and never due")
    for kind in ("graphs", "pointers", "requests"):
        if (total := parts.get("state", {}).get(f"bytes:{kind}", 0)) != sizes[kind]:
            faults.append(f"{kind} count {total} bytes, not {sizes[kind]}")
    return faults + [key for key in lasting - due if not key.startswith(_PERMANENT)]
