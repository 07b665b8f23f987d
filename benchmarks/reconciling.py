"""A Langflow with two processes that holds many flows before the plugin is first turned on."""

import json
import sqlite3
import time
import uuid
from collections import Counter
from contextlib import closing

from benchmarks.langflow import cpu_seconds
from benchmarks.measuring import rig, timed
from tests.harness.langflow import Langflow
from tests.harness.model_server import starter_with_model
from tests.harness.processes import eventually
from tests.support.builder import chain, field

FLOWS, USERS = 5000, 5


def reconciling(report):
    """The first install on 5,000 flows: a tenth are Basic Prompting, and the others lack a variable in three places."""
    with rig() as servers:
        folder, redis = servers.folder / "langflow", servers.server.redis
        with Langflow(folder) as stock:
            seeds = [stock.add_user().create(chain()) for _ in range(USERS)]
        _multiply(stock.database, seeds)

        def is_reconciled():
            return any(redis.ttl(key) > 100 for key in redis.keys("*:checked")) and not redis.keys("*:job:*")

        def cpu():
            return sum(map(cpu_seconds, langflow.family()))

        with Langflow(folder, servers.server.url, workers=2) as langflow:
            servers.start_worker()
            start, before = time.monotonic(), cpu()
            eventually(lambda: redis.xlen("flow-assembler:results:assembled") >= FLOWS, 1800, 1)
            eventually(is_reconciled, 300, 1)
            report.figure(
                "Until all have a verdict",
                f"{time.monotonic() - start:.0f} s, {cpu() - before:.0f} s of Langflow's CPU",
            )

            start, before = time.monotonic(), cpu()
            redis.delete(*redis.keys("*:checked"))
            eventually(is_reconciled, 300, 0.2)
            report.figure(
                "A pass that finds no change", f"{time.monotonic() - start:.1f} s, {cpu() - before:.1f} s of CPU"
            )
            jobs = Counter(event.flow_id for event in servers.server.events())
            report.goal(
                "Jobs after both",
                f"{jobs.total():,} for {len(jobs):,} flows",
                "one each",
                jobs.total() == len(jobs) == FLOWS,
            )

            http = langflow.admin.http
            milliseconds, page = timed(http.get, "flow-assembler/?everyone=true")
            assert f"All {FLOWS}" in page.text
            report.goal("The page of all users' flows", f"{milliseconds:,.0f} ms", "< 3,000 ms", milliseconds < 3000)
            milliseconds, listed = timed(http.get, "flow-assembler/flows?everyone=true")
            assert listed.json()["counts"]["will-fail"] >= FLOWS // 2
            report.goal("The same as JSON", f"{milliseconds:,.0f} ms", "< 3,000 ms", milliseconds < 3000)


def _multiply(database, seeds):
    """Copies rows, since Langflow's API would take minutes over so many."""
    starter = starter_with_model("Basic Prompting")["data"]
    given = next(each for each in starter["nodes"] if each["id"].startswith("ChatInput"))["data"]["node"]["template"]
    bound = {"parts": field("TEAM", load_from_db=True, _input_type="MessageTextInput")}
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.row_factory = sqlite3.Row
        rows = [
            dict(connection.execute("SELECT * FROM flow WHERE id = ?", [uuid.UUID(each).hex]).fetchone())
            for each in seeds
        ]
        for number in range(FLOWS - len(rows)):
            given["input_value"]["value"] = name = f"Flow {number}"
            data = chain(3, name, fields=bound)["data"] if number % 10 else starter
            row = rows[number % len(rows)] | {"id": uuid.uuid4().hex, "name": name, "data": json.dumps(data)}
            connection.execute(f"INSERT INTO flow VALUES ({', '.join('?' * len(row))})", list(row.values()))
