"""The way back from a scheduler to its caller: a Redis list for each job. Run as a program, this is a caller.

    python examples/replies.py examples/flows/greeting.json '{"tweaks": {"Greet": {"text": "moon"}}}'

A reply is `{"event": ..., "data": ...}`, as in Langflow's stream: any number of `token`, and then `end` or `error`.
"""

import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import redis

from flow_assembler import Client

KEEP_SECONDS = 3600


@cache
def connection() -> redis.Redis:
    return redis.Redis.from_url(os.environ["FLOW_ASSEMBLER_REDIS_URL"], protocol=2, socket_timeout=None)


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
