"""Records a release's interface and what it stores, for `tests/promises` to hold every later release to.

    python -m scripts.record_release COMMIT

Run it once for each release. All that it records is made by that commit's code. Never edit a recording.
"""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import redis

from tests.harness.processes import LocalProcess, environment, eventually
from tests.harness.servers import PREFIX, RedisServer, Worker
from tests.promises.releases import RECORDED, run_program, unpack

COMMAND = (sys.executable, "-m", "flow_assembler")
YEAR_2200 = 7_258_118_400


def worker_of(tree, folder, url, **variables):
    worker = Worker(folder, url, command=(*COMMAND, "worker"))
    worker.env |= {"PYTHONPATH": str(tree)} | variables
    return worker


def record_interface(tree, folder, target):
    with RedisServer(folder) as server, worker_of(tree, folder, server.url) as worker:
        facts = run_program(tree, "describe_interface", worker.port, redis_url=server.url)
    (target / "interface.txt").write_text("".join(f"{fact}\n" for fact in facts))


def record_stored_data(tree, folder, target):
    def fill(step):
        return run_program(tree, "fill_redis", step, state_dir=folder)

    # The private Redis runs for as long as any command uses it.
    env = environment(state_dir=folder) | {"PYTHONPATH": str(tree)}
    with LocalProcess([*COMMAND, "results", "--follow"], folder, env) as reader:
        eventually(lambda: "Following" in reader.logs())
        server = redis.Redis(unix_socket_path=str(folder / "redis/redis.sock"))
        with worker_of(tree, folder, "", CRASH_CONSTRUCTORS="1"):
            readings = fill("ended")
            readings["history"] = fill("history")
        readings["history"]["events"]["cancelled"] = fill("cancelled")
        readings["plugin"] = fill("plugin")
        with worker_of(tree, folder, "", HOLD_CONSTRUCTORS="1") as worker:
            readings["open"] = fill("held")
            eventually(lambda: b"parked" in [server.hget(key, "state") for key in server.keys("*:job:*")])
            for process in worker.family():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        readings["open"] += fill("queued")
        instances = sorted(server.keys("*:instance:*"))
        readings["instances"] = {key.decode(): json.loads(server.get(key))["value"] for key in instances}
        make_timeless(server)
        shutil.copytree(folder / "redis/appendonlydir", target / "redis/appendonlydir")
    (target / "readings.json").write_text(json.dumps(readings, indent=1) + "\n")


def make_timeless(server):
    """No key expires, no lease lasts, and the files keep no history, which would name this machine."""
    server.delete(f"{PREFIX}:workers", *server.keys(f"{PREFIX}:wake:*"))
    for key in server.scan_iter():
        server.expireat(key, YEAR_2200, xx=True)
    for kind in ("flows", "graphs", "drafts", "runs:unwatched"):  # The workers time these.
        key = f"{PREFIX}:kept:{kind}"
        server.zadd(key, dict.fromkeys(server.zrange(key, 0, -1), YEAR_2200 * 1000))
    server.zadd(f"{PREFIX}:leases", dict.fromkeys(server.zrange(f"{PREFIX}:leases", 0, -1), 0))
    server.bgrewriteaof()
    eventually(lambda: not server.info("persistence")["aof_rewrite_in_progress"])


def main(commit):
    target = RECORDED / commit
    target.mkdir(parents=True)
    with TemporaryDirectory() as tree, TemporaryDirectory() as folder:
        unpack(commit, tree)
        record_interface(tree, Path(folder, "interface"), target)
        record_stored_data(tree, Path(folder, "stored"), target)


if __name__ == "__main__":
    main(*sys.argv[1:])
