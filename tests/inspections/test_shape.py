import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_assembler.assembly import assemble
from tests.inspections.proof import judged, run
from tests.support.builder import CODE, codes, edge, field, flow, group, node, running
from tests.support.installed import shipped_edge, shipped_node
from tests.support.samples import coded, part_of, prompt, tool
from tests.support.shortcuts import built, structure
from tests.support.strategies import seeded

RING = [edge("A-1", "B-1"), edge("B-1", "A-1", "parts")]
FAILING = coded("return absent")


def test_a_cycle_that_can_never_start():
    nodes = [node("Seed-1", "go"), node("A-1"), node("B-1")]
    (found,), ran = judged(nodes, [edge("Seed-1", "A-1"), *RING], warns=["cycle-never-starts"])
    assert (found.vertex_id, "(B-1)" in found.message, list(ran.results)) == ("A-1", True, ["Seed-1"])
    assert len(judged(nodes, [edge("Seed-1", "A-1"), RING[0]])[1].results) == 3


def test_a_cycle_is_found_inside_a_group():
    assert codes(structure([node("Seed-1"), group("Box-g", [node("A-1"), node("B-1")], RING)])) == [
        "cycle-never-starts"
    ]


def test_a_flow_that_is_all_one_cycle_is_started_by_lfx():
    """It would go round for ever, so one component ends the run."""
    saved = flow([node("A-1"), node("B-1", code=coded("raise ValueError('reached')"))], RING)
    assert (codes(assemble(saved)), "reached" in run(saved).error) == ([], True)


def looping(*, data=True, closed=True):
    text = node("Text-1", "a b")
    split = shipped_node("Split-1", "SplitText", separator=" ", chunk_size=1, chunk_overlap=0)
    loop = shipped_node("Loop-1", "LoopComponent")
    body = shipped_node("Body-1", "ParserComponent", pattern="<{text}>")
    rows = shipped_node("Rows-1", "ParserComponent", pattern="{text}", sep="+")
    edges = [shipped_edge(loop, "item", body, "input_data"), shipped_edge(loop, "done", rows, "input_data")]
    edges += [shipped_edge(body, "parsed_text", loop, "item")] if closed else []
    if not data:
        return [loop, body, rows], edges
    feeding = [shipped_edge(text, "out", split, "data_inputs"), shipped_edge(split, "dataframe", loop, "data")]
    return [text, split, loop, body, rows], edges + feeding


def test_a_loop_with_no_way_back():
    assert judged(*looping())[1].says("Rows-1") == "<a>+<b>"
    assert judged(*looping(closed=False), warns=["loop-not-closed"])[1].says("Rows-1") == ""


def test_a_loop_with_no_data():
    (found,), _ = judged(*looping(data=False), warns=["loop-without-data"], fails=True)
    assert (found.vertex_id, found.field) == ("Loop-1", "data")


def fed_at_extra(code):
    nodes = [node("Up-1", "lost"), node("Mine-1", "own", code=code, fields={"extra": field(input_types=["Message"])})]
    return nodes, [edge("Up-1", "Mine-1", "extra")]


def test_an_edge_into_an_input_that_the_code_lacks():
    (found,), ran = judged(*fed_at_extra(CODE), warns=["input-not-in-code"])
    assert (found.field, ran.says("Mine-1")) == ("extra", "own")


@pytest.mark.parametrize("read", ["self.extra", "getattr(self, name)", "self._attributes[name]"])
def test_code_may_read_a_field_that_it_does_not_declare(read):
    code = coded(f"name = 'ex' + 'tra'\nreturn Message(text={read}.text)")
    assert judged(*fed_at_extra(code))[1].says("Mine-1") == "lost"


def tools_from(saved, warns=()):
    agent = node(
        "Agent-1",
        type="Mine",
        code=coded("return Message(text=str([tool.name for tool in self.tools]))"),
        fields={"tools": field(type="other", input_types=["Tool"], list=True)},
    )
    edges = [edge("Search-1", "Agent-1", "tools", out="component_as_tool", gives=["Tool"], takes=["Tool"])]
    return judged([saved, agent], edges, warns=warns)[1].says("Agent-1")


def test_tool_metadata_that_matches_no_method():
    assert tools_from(tool("join")) == "['join']"
    assert tools_from(tool("old"), ["tool-metadata-stale"]) == "[]"
    assert tools_from(tool("join", "old"), ["tool-metadata-stale"]) == "['join']"
    assert tools_from(tool(), ["tool-metadata-stale"]) == "[]"


def test_lfx_ignores_stale_actions_in_the_table_that_older_flows_have():
    saved = tool("old")
    part_of(saved)["template"]["tools_metadata"]["type"] = "table"
    assert tools_from(saved) == "['join']"


def test_tools_that_the_code_makes_itself_are_not_judged():
    code = running("async def _get_tools(self): ...")
    assert codes(built([tool("remote", code=code)])) == []


def test_a_fault_in_a_tool_does_not_stop_a_run_that_never_calls_it():
    assert tools_from(tool("join", code=FAILING), ["undefined-name"]) == "['join']"


def test_a_fault_behind_a_branch_leaves_the_flow_runnable():
    router, text = shipped_node("If-1", "ConditionalRouter", match_text="open"), node("Text-1", "shut")
    edges = [shipped_edge(text, "out", router, "input_text"), edge("If-1", "Bad-1", out="true_result")]
    judged([text, router, node("Bad-1", code=FAILING)], edges, warns=["undefined-name"])


def test_a_fault_in_a_part_that_the_chat_input_does_not_reach_leaves_the_flow_runnable():
    nodes = [shipped_node("ChatInput-1", "ChatInput", should_store_message=False), prompt("{place}"), node("End-1")]
    chat = edge("ChatInput-1", "End-1", out="message")
    warns = ["prompt-variable-unbound", "no-answer"]
    judged(nodes, [chat], warns=warns)
    judged(nodes, [chat, edge("Prompt-1", "End-1", "parts", out="prompt")], warns=warns, fails=True)


IDS = ["ChatInput-0", "B-1", "C-2", "D-3"]


@seeded(25)
@given(st.sets(st.tuples(st.sampled_from(IDS), st.sampled_from(IDS[1:])), max_size=5), st.sampled_from(IDS))
def test_what_we_say_of_any_shape_holds_in_lfx(pairs, faulty):
    nodes = [node(id, type="Mine", code=FAILING if id == faulty else CODE) for id in IDS]
    saved = flow(nodes, [edge(*pair, "parts") for pair in sorted(pairs)])
    outcome, ran = assemble(saved, instantiate=False), run(saved)
    assert outcome.runnable == (ran.error is None)
    stuck = [found.vertex_id for found in outcome.diagnostics if found.code == "cycle-never-starts"]
    assert (bool(stuck), set(stuck) & set(ran.results)) == (bool(outcome.graph.cycle_vertices), set())
