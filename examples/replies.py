"""The way back from a scheduler to its caller: a Redis list for each job. Run as a program, this is a caller.

    python examples/replies.py examples/flows/greeting.json '{"tweaks": {"Greet": {"text": "moon"}}}'

A reply is `{"event": ..., "data": ...}`, as in Langflow's stream: any number of `token`, and then `end` or `error`.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url

from flow_assembler import Client

KEEP_SECONDS = 3600


def behind_sentinels(url: str) -> tuple[list[tuple[str, int]], str, dict, dict]:
    """A `redis+sentinel://` URL's Sentinels and service, and redis-py's options for them and for Redis."""
    scheme, login, hosts, service, rest = re.match(r"(\w+)\+sentinel://([^/]*@)?([^/]+)/([^/?]+)(.*)", url).groups("")
    options = parse_url(f"redis://{login}{rest}") | ({"ssl": True} if scheme == "rediss" else {})
    for_sentinels = {name: value for name, value in options.items() if name.startswith("ssl")} | {"socket_timeout": 1}
    for_sentinels |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    return [(each.hostname, each.port or 26379) for each in places], unquote(service), for_sentinels, options


@cache
def connection() -> redis.Redis:
    url, own = os.environ["FLOW_ASSEMBLER_REDIS_URL"], {"protocol": 2, "socket_timeout": None}
    if "+sentinel://" not in url:
        return redis.Redis.from_url(url, **own)
    places, service, for_sentinels, options = behind_sentinels(url)
    return redis.Sentinel(places, sentinel_kwargs=for_sentinels).master_for(service, **options | own)


def send(job_id: str, event: str, data: dict) -> None:
    key, reply = f"replies:{job_id}", json.dumps({"event": event, "data": data}, default=str)
    connection().pipeline().rpush(key, reply).expire(key, KEEP_SECONDS).execute()


def receive(job_id: str, timeout: float = 900) -> Iterator[dict]:
    while popped := connection().blpop(f"replies:{job_id}", timeout):
        yield (reply := json.loads(popped[1]))
        if reply["event"] != "token":
            return
    raise TimeoutError(f"No scheduler has answered job {job_id}.")


def texts(result: dict) -> dict[str, str]:
    """What each of a result's outputs says."""
    ends = [end for run in result["outputs"] for end in run["outputs"] if end]
    return {end["component_id"]: output["message"] for end in ends for output in end["outputs"].values()}


def call(path: str, request: str = "{}", **options) -> None:
    """Submits a run, and prints each reply as a line of JSON."""
    job_id = Client().submit(Path(path).read_bytes(), reason="run", request=json.loads(request), **options)
    for reply in receive(job_id):
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    call(*sys.argv[1:])
