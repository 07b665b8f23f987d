"""Submits jobs, waits for them all, and makes as many other calls meanwhile. Prints the ids before and after.

Usage: many_calls.py async|threads JOBS OPEN_FILES
"""

import asyncio
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

from flow_assembler import AsyncClient, Client


def with_threads(count):
    with Client() as client, ThreadPoolExecutor(2 * count) as threads:
        jobs = list(threads.map(lambda _: client.submit(b"{}", reason="run"), range(count)))
        events = threads.map(client.wait, jobs)
        assert list(threads.map(client.latest, jobs)) == [None] * count
        print(json.dumps(jobs), flush=True)
        return list(events)


async def with_tasks(count):
    async with AsyncClient() as client:
        jobs = await asyncio.gather(*(client.submit(b"{}", reason="run") for _ in range(count)))
        events = asyncio.gather(*map(client.wait, jobs))
        assert await asyncio.gather(*map(client.latest, jobs)) == [None] * count
        print(json.dumps(jobs), flush=True)
        return await events


if __name__ == "__main__":
    kind, count, open_files = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    ended = with_threads(count) if kind == "threads" else asyncio.run(with_tasks(count))
    print(json.dumps([event.job_id for event in ended]))
