"""Real Langflow servers, each on a copy of one database. They take turns, since a machine's speed drifts."""

import json
import shutil
import statistics
import uuid
from contextlib import ExitStack
from itertools import product

import psutil

from benchmarks.measuring import rig, timed
from tests.harness.answers import answer_to
from tests.harness.langflow import Langflow
from tests.harness.model_server import ModelServer, starter_with_model
from tests.harness.processes import eventually
from tests.support.installed import starter_flows

GOALS = {"Basic Prompting": 1.15, "Simple Agent": 1.35}
TURNS, REQUESTS_A_TURN = 10, 5
_LATER_RUNS = 5

# For the harness's proxy, each HTTP client would make a second TLS context. A run calls only the model server.
_FORGET_PROXY = "import os; del os.environ['https_proxy']"
# What is left of the speed-up for a flow that names no URL of its own.
_SHARE_TLS = "from flow_assembler.runtime.in_langflow import trust_store; trust_store.share()"
# Runs in the server, with whichever loader it has. Its other threads and the collector's pauses count too.
_TIME_BUILDS = """
import json, time
from lfx.graph import Graph
means = {{}}
for name, text in json.load(open({flows!r})).items():
    try:
        Graph.from_payload(json.loads(text)["data"])
    except Exception:
        continue
    payloads = [json.loads(text)["data"] for _ in range(3)]
    start = time.process_time()
    for payload in payloads:
        Graph.from_payload(payload)
    means[name] = (time.process_time() - start) * 1000 / len(payloads)
json.dump(means, open({result!r}, "w"))
"""


def langflow(report):
    """Langflow's own /run: stock, stock with its warm registry, and with the plugin. Mean CPU of the server."""
    with rig() as servers, ModelServer() as model, ExitStack() as stack:
        servers.start_worker()
        seed, url = servers.folder / "seed", servers.server.url
        with Langflow(seed, url, variables=model.variables) as first:
            flows = {name: first.admin.create(starter_with_model(name)) for name in GOALS}
            for flow_id in flows.values():
                first.admin.verdict(flow_id)
                _run(first.admin, flow_id)
            key = first.admin.key

        def started(name, redis_url=None, **variables):
            folder = shutil.copytree(seed, servers.folder / name)
            server = stack.enter_context(Langflow(folder, redis_url, variables=model.variables | variables))
            server.admin.key = key
            return server, _first_runs(server, flows)

        figures = dict(
            [started("stock"), started("ours", url), started("registry", LANGFLOW_WARM_REGISTRY_ENABLED="true")]
        )
        for server in figures:
            server.execute(_FORGET_PROXY)
        _measure_cpu(figures, figures, flows, "cpu")
        for server in list(figures)[:2]:
            figures[server]["builds"] = _builds(server)
            for name, flow_id in flows.items():
                figures[server][name]["answers"] = _answers(server.admin, flow_id)
        pair = list(figures)[:2]
        pair[0].execute(_SHARE_TLS)
        _measure_cpu(pair, figures, flows, "cpu, TLS apart")
        stock, ours, registry = figures.values()

    ratios = [stock["builds"][name] / each for name, each in ours["builds"].items()]
    medians = (statistics.median(each["builds"].values()) for each in (ours, stock))
    report.speedup(
        f"Langflow builds a graph (median of {len(ratios)} starter flows)", statistics.median(ratios), *medians, 5
    )
    for name, least in GOALS.items():
        theirs, our_cpu = stock[name]["cpu"], ours[name]["cpu"]
        value = f"{theirs / our_cpu:.2f}x ({our_cpu:.0f} ms, stock {theirs:.0f} ms)"
        report.goal(f"/run of {name}", value, f">= {least}x", theirs / our_cpu >= least)
        report.figure(
            "  stock with its warm registry", f"{theirs / registry[name]['cpu']:.2f}x ({registry[name]['cpu']:.0f} ms)"
        )
        theirs, our_cpu = (each[name]["cpu, TLS apart"] for each in (stock, ours))
        report.figure(
            "  with the shared TLS context on both sides",
            f"{theirs / our_cpu:.2f}x ({our_cpu:.0f} ms, stock {theirs:.0f} ms)",
        )
        is_equal = ours[name]["answers"] == stock[name]["answers"]
        report.goal(
            "  answers, streamed and not, with tweaks and without",
            "equal" if is_equal else "unequal",
            "equal",
            is_equal,
        )
        first_run = ours[name]["first"] / ours[name]["later"]
        report.goal("  first run after a restart, to later ones", _first_run(ours[name]), "<= 1.5x", first_run <= 1.5)
        report.figure("  the same in stock Langflow", _first_run(stock[name]))


def _first_run(figures):
    return f"{figures['first'] / figures['later']:.1f}x ({figures['first']:,.0f} ms, later {figures['later']:.0f} ms)"


def _first_runs(server, flows):
    wait_until_idle(psutil.Process(server.process.pid))
    figures = {}
    for name, flow_id in flows.items():
        first, *later = (timed(_run, server.admin, flow_id)[0] for _ in range(1 + _LATER_RUNS))
        figures[name] = {"first": first, "later": statistics.mean(later)}
    return figures


def _measure_cpu(servers, figures, flows, label):
    for name, flow_id in flows.items():
        for server, cpu in _cpu_in_turns(servers, flow_id).items():
            figures[server][name][label] = cpu


def _cpu_in_turns(servers, flow_id):
    """Milliseconds a request. A server polls while it waits for its turn, which is not counted."""
    spent = dict.fromkeys(servers, 0.0)
    for _, server in product(range(TURNS), servers):
        process = psutil.Process(server.process.pid)
        before = cpu_seconds(process)
        for _ in range(REQUESTS_A_TURN):
            _run(server.admin, flow_id)
        spent[server] += cpu_seconds(process) - before
    return {server: seconds * 1000 / (TURNS * REQUESTS_A_TURN) for server, seconds in spent.items()}


def _answers(user, flow_id):
    bodies = [{"input_value": "Hello"} | tweaks for tweaks in ({}, {"tweaks": {"sender_name": "Tweaked"}})]
    return [answer_to(user, flow_id, body, stream=stream) for body, stream in product(bodies, (False, True))]


def _builds(server):
    given, result = server.folder / "starters.json", server.folder / "builds.json"
    given.write_text(json.dumps({name: bytes(data).decode() for name, data in starter_flows().items()}))
    server.admin.http.timeout = 900
    server.execute(_TIME_BUILDS.format(flows=str(given), result=str(result)))
    return json.loads(result.read_text())


def _run(user, flow_id):
    response = user.run(flow_id, {"input_value": "Hello", "session_id": str(uuid.uuid4())})
    assert "You said: Hello" in response.text, response.text[:2000]


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def wait_until_idle(process):
    """Langflow goes on loading after it has opened its port, and so does the plugin."""
    eventually(lambda: process.cpu_percent(3) < 3, 300)
