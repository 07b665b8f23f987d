"""Our verdicts beside the answers of a real Langflow's `/run`. This needs the full Langflow, and no network."""

import json
import socket
import sys
from collections import Counter
from contextlib import contextmanager

from benchmarks.measuring import rig
from benchmarks.releases import needs_only_a_model, starters, with_model
from tests.harness.langflow import Langflow
from tests.harness.model_server import HOST, ModelServer


@contextmanager
def judge():
    """A Langflow with a worker and a model server."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Old flows call their providers' real addresses, so this runs only through `make bench-full`.")
    with rig() as servers, ModelServer() as model:
        servers.start_worker(variables={"LANGFLOW_SSRF_ALLOWED_HOSTS": HOST})
        # Drawing each failure's traceback would take most of the time.
        quiet = {"LANGFLOW_LOG_LEVEL": "CRITICAL", "LANGFLOW_PRETTY_LOGS": "false"}
        variables = model.variables | quiet | {"OPENAI_API_BASE": model.url, "LITELLM_LOCAL_MODEL_COST_MAP": "true"}
        with Langflow(servers.folder / "langflow", servers.server.url, variables=variables) as server:
            yield server, model


def verdicts(report):
    """Verdicts on the starter flows of seven releases, beside /run"""
    with judge() as (server, model):
        flows = {key: with_model(payload, model.url) for key, payload in starters().items()}
        judged = {key: saved for key, saved in flows.items() if needs_only_a_model(saved)}
        _compare(report, server.admin, "Flows that need only a model", judged)
        new = {(f"new {key[0]}", key[1]): json.loads(data) for key, data in starters().items() if key[0] == "1.13"}
        _compare(report, server.admin, "Templates made new, with nothing chosen", new)
        for key in sorted(flows.keys() - judged.keys()):
            for found in _saved(server.admin, key, flows[key])[1]["diagnostics"]:
                if found["code"] == "dry-run-failed":
                    report.figure(f"To read: {' '.join(key)}", found["message"])


def _compare(report, user, title, flows):
    counts = Counter()
    for key, saved in flows.items():
        flow_id, verdict = _saved(user, key, saved)
        answer = user.run(flow_id, {"input_value": "Hello"})
        counts[verdict["runnable"], answer.is_success] += 1
        if verdict["runnable"] != answer.is_success:
            stopping = [each["message"] for each in verdict["diagnostics"] if each["stops_run"]]
            report.figure(f"  differs: {' '.join(key)}", f"{answer.status_code} {stopping or answer.text[:400]}")
    report.figure(title, f"{len(flows)}: {counts[True, True]} rightly runnable, {counts[False, False]} rightly not")
    report.goal("  missed", str(counts[True, False]), "<= 1", counts[True, False] <= 1)
    report.goal("  false alarms", str(counts[False, True]), "0", not counts[False, True])


def _saved(user, key, saved):
    flow_id = user.create({"name": " ".join(key), "data": saved["data"]})
    return flow_id, user.verdict(flow_id)
