"""Finds the keys that would stay for ever. One with no TTL must be due some day, by the sorted sets of kept.lua."""

import json
from collections import Counter

_PERMANENT = ("state", "submit-script", "groups", "results:assembled", "results:failed", "results:dead")
_TRANSIENT = (":job:", ":payload:", ":flight:")
_RUNS = ("runs:assembled", "runs:failed", "runs:unwatched")
_SETS = ("flows", "graphs", "drafts", *_RUNS, "requests:assembled", "requests:failed", "wanted")


def leaked_keys(redis, prefix):
    """What should be gone once every job has ended. A fault in the ledger counts too, since it would leak later."""
    keys = list(set(redis.scan_iter(f"{prefix}:*", count=5000)))
    snapshot = redis.pipeline()
    snapshot.hgetall(f"{prefix}:kept")
    for name in _SETS:
        snapshot.zrange(f"{prefix}:kept:{name}", 0, -1)
    for key in keys:
        snapshot.ttl(key)
    ledger, *replies = snapshot.execute()
    sets, lives = dict(zip(_SETS, replies, strict=False)), dict(zip(keys, replies[len(_SETS) :], strict=True))
    allowed = {f"{prefix}:{name}" for name in (*_PERMANENT, "kept", *(f"kept:{name}" for name in _SETS))}
    due, faults = _read_ledger(ledger, sets)
    allowed |= {f"{prefix}:tenant:" + name.replace(":", f":{kind}:", 1) for kind, name in due}
    is_transient = {key: any(kind in key for kind in _TRANSIENT) for key in keys}
    return [key for key, ttl in lives.items() if (ttl == -1 and key not in allowed) or is_transient[key]] + faults


def _read_ledger(ledger, sets):
    """The kind and name of each key that will be due, and the fields that disagree with the rest."""
    records = {tuple(field.split(":", 1)): json.loads(value) for field, value in ledger.items()}
    requests = dict(member.split() for name in _SETS if name.startswith("requests") for member in sets[name])
    due = [(kind, flow) for flow in sets["flows"] for kind in ("latest", "assembled")]
    due += [("request", ref) for ref in requests]
    holds = {"runs": Counter(name for kind in _RUNS for name in sets[kind]), "pointers": Counter(), "drafts": Counter()}
    expected = Counter({("bytes", "requests"): sum(map(int, requests.values()))})
    for flow in sets["flows"]:
        record = records.pop(("flow", flow), {"bytes": 0})
        expected["bytes", "pointers"] += record["bytes"]
        for role in ("pointers", "drafts"):
            holds[role].update(record.get(role) or ())

    timed = {*sets["graphs"], *sets["drafts"], *holds["runs"], *(member.split()[0] for member in sets["wanted"])}
    faults = []
    for name in timed.union(*holds.values()):
        record = records.pop(("entry", name), dict.fromkeys(holds, 0))
        if any(record[role] != counts[name] for role, counts in holds.items()) or ("bytes" in record) > (name in timed):
            faults.append(f"entry:{name} is {record}")
        if "bytes" in record:
            due.append(("entry", name))
            expected["bytes", "graphs"] += record["bytes"]
            expected.update(("source", f"{name.split(':')[0]}:{sha256}") for sha256 in record["sources"])
    for source in [name for kind, name in expected if kind == "source"]:
        due.append(("source", source))
        expected["bytes", "graphs"] += records.pop(("size", source), 0)
        records.pop(("loose", source), None)
    faults += [
        f"{':'.join(field)} is {records.get(field)}, not {expected[field]}"
        for field in {*records, *expected}
        if records.get(field, 0) != expected[field]
    ]
    return due, faults
