"""`fix` on the starter flows of earlier releases, with a real Langflow's `/run` as the judge."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measuring import timed
from benchmarks.releases import VERSIONS, needs_only_a_model, starters, with_model
from benchmarks.verdicts import judge
from tests.harness import commands
from tests.harness.model_server import HOST

_CALL = 'call evaluate_expression {"expression": "6*7"}'
_OUTDATED = ("component-outdated", "component-update-breaks")


def fixes(report):
    """The starter flows of Langflow 1.1 to 1.11, fixed and run"""
    with judge() as (server, model):
        old = {
            " ".join(key): with_model(data, model.url)
            for key, data in starters().items()
            if key[0] != list(VERSIONS)[-1]
        }
        judged = [name for name, saved in old.items() if needs_only_a_model(saved)]
        failing = {name for name in judged if not _run(server.admin, name, old[name]).is_success}
        for flags in ((), ("--all",)):
            milliseconds, (found, new) = timed(_fixed, old, flags)
            report.figure(f"`{' '.join(('fix', *flags))}` of {len(old)} flows", f"{milliseconds / 1000:.0f} s")
            changed = [name for name in judged if found[name]["written"]]
            still = (failing - {*changed}) | {
                name for name in changed if not _run(server.admin, name, new[name]).is_success
            }
            lacking = {
                name
                for name in still & failing
                if all(map(_lacks_package, (found[name]["before"], found[name]["after"])))
            }
            report.figure("  failing flows whose tool needs a package that is not here", len(lacking))
            for name in sorted(still - lacking):
                report.figure(f"  fails: {name}", [each["texts"] for each in found[name]["left_to_do"]])
            cured, curable, working = len(failing - still), len(failing - lacking), len(judged) - len(failing)
            report.goal("  other failing flows that answer", f"{cured} of {curable}", "all but 1", cured >= curable - 1)
            report.goal(
                "  working flows that still do",
                f"{working - len(still - failing)} of {working}",
                "all",
                still <= failing,
            )
            worse = [name for name, each in found.items() if _standing(each["after"]) < _standing(each["before"])]
            report.goal("  verdicts that got worse", str(worse or 0), "0", not worse)
            _call_tools(report, server.admin, model, {name: new[name] for name in changed if name not in still})
        _tell_of_outdated(report, found)


def _fixed(flows, flags):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        paths = {name: commands.write(Path(folder, f"{name}.json"), saved) for name, saved in flows.items()}
        done = commands.run(
            "fix", "--write", "--json", *flags, folder, env={"LANGFLOW_SSRF_ALLOWED_HOSTS": HOST}, timeout=3600
        )
        found = {Path(each["origin"]).stem: each for each in commands.lines(done)}
        return found, {name: json.loads(path.read_bytes()) for name, path in paths.items()}


def _run(user, name, saved, text="Hello"):
    flow_id = user.create({"name": name, "data": saved["data"]})
    answer = user.run(flow_id, {"input_value": text})
    user.call("DELETE", f"flows/{flow_id}")
    return answer


def _lacks_package(outcome):
    return any(found["code"] == "missing-package" for found in outcome["diagnostics"])


def _standing(outcome):
    return outcome["status"] != "failed", outcome["status"] == "assembled", outcome["runnable"]


def _call_tools(report, user, model, flows):
    """Where the input reaches an agent that has the Calculator, the model calls it."""
    results = {}
    for name, saved in flows.items():
        if "evaluate_expression" in json.dumps(saved):
            model.requests.clear()
            _run(user, name, saved, _CALL)
            said = [each["messages"][-1] for each in model.requests if each["messages"][-1]["role"] == "tool"]
            results |= {name: "42" in str(said)} if said else {}
    right = sum(results.values())
    report.goal(
        "  tools that the model called, and that answered",
        f"{right} of {len(results)}",
        "all",
        0 < right == len(results),
    )


def _tell_of_outdated(report, found):
    reasons, whole = Counter(), 0
    for each in found.values():
        left = {fault["vertex_id"] for fault in each["after"]["diagnostics"] if fault["code"] in _OUTDATED}
        held = [change for change in (*each["to_review"], *each["left_to_do"]) if change["rule"] == "update"]
        reasons.update({f"{change['component']}: {change['reason'][:70]}" for change in held})
        whole += not (left or held)
    report.figure("Flows that end with no outdated component", f"{whole} of {len(found)}")
    for reason, count in reasons.most_common():
        report.figure(f"  {count} held back by", reason)
