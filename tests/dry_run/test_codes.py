"""The codes that only a dry run can give."""

import pytest

from tests.dry_run.flows import CHOSEN, chat, custom, parser, row, structured, warnings
from tests.harness.processes import ROOT
from tests.support.builder import codes, edge, flow, node, output
from tests.support.installed import shipped_node
from tests.support.samples import coded, tool


def with_tool_named(name, **options):
    saved = tool("join", **options)
    saved["data"]["node"]["template"]["tools_metadata"]["value"][0]["name"] = name
    agent = shipped_node("Agent-1", "Agent", model=CHOSEN)
    made = row(("input_value", agent, "response"))
    made["data"]["nodes"].append(saved)
    made["data"]["edges"].append(
        edge("Search-1", "Agent-1", "tools", out="component_as_tool", gives=["Tool"], takes=["Tool"])
    )
    return made


def giving_an_error():
    body = "from lfx.schema.data import Data\nreturn Data(data={'error': 'No such unit: ' + self.text})"
    return flow(
        [node("Convert-1", "ell", code=coded(body).replace(" -> Message", ""), outputs=[output(types=["Data"])])]
    )


CAUSES = {
    "dry-run-failed": lambda: chat(custom("return self.txet")),
    "result-is-error": giving_an_error,
    "template-key-missing": lambda: row(structured("structured_output"), parser("{town}")),
    "tool-name-invalid": lambda: with_tool_named("look it up"),
}


@pytest.mark.parametrize("code", CAUSES)
def test_each_is_emitted_alone_with_a_hint(dry, code):
    outcome = dry(CAUSES[code]())
    assert (codes(outcome), outcome.status) == ([code], "assembled")
    assert outcome.diagnostics[0].hint
    assert outcome.diagnostics[0].message in (ROOT / "tests" / "model" / "messages.txt").read_text()


def test_an_agent_with_a_sound_tool_runs_whole(dry):
    outcome = dry(with_tool_named("look_it_up"))
    assert (codes(outcome), outcome.dry_run.is_whole) == ([], True)


def test_a_tool_that_fails_neither_stops_the_run_nor_excuses_what_follows(dry):
    saved = with_tool_named("look_it_up", code=coded("return self.txet"))
    saved["data"]["nodes"].append(custom("return self.txet", "After-1"))
    saved["data"]["edges"].append(edge("Agent-1", "After-1", out="response"))
    assert warnings(dry(saved)) == [("dry-run-failed", "Search-1", False), ("dry-run-failed", "After-1", True)]
