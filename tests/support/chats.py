"""Small chat flows of shipped components, and how a scheduler gets and runs them."""

import asyncio
import uuid

import orjson

from flow_assembler.assembly import assemble
from flow_assembler.model.graph import Graph
from tests.support.builder import as_the_editor_saves, edge, flow, group, node, proxied
from tests.support.installed import shipped_edge, shipped_node

USER, FLOW, STRANGER = (str(uuid.UUID(int=number)) for number in (1, 2, 3))


def cached(saved, settings=None):
    """The graph as a scheduler gets it: from JSON alone."""
    outcome = assemble(saved, settings=settings)
    assert outcome.status == "assembled", outcome.diagnostics
    return Graph.from_json(outcome.graph.to_json())


def as_stored_by_the_first_release(graph):
    stored = orjson.loads(graph.to_json())
    del stored["groups"], stored["must_pause"]
    for vertex in stored["vertices"]:
        del vertex["protected"]
    return Graph.model_validate(stored)


def run(live, text="hello"):
    """What each chat output says."""
    (ran,) = asyncio.run(live.arun([{"input_value": text}], outputs=[]))
    return {each.component_id: each.results["message"].text for each in ran.outputs if each and each.results}


def chat_input():
    return shipped_node("ChatInput-1", "ChatInput", should_store_message=False)


def chat_output(number=1):
    return shipped_node(f"ChatOutput-{number}", "ChatOutput", should_store_message=False)


def ending_in_chat(nodes, edges, last, out="out"):
    return flow([*nodes, chat_output()], [*edges, edge(last, "ChatOutput-1", "input_value", out=out)])


def chat_chain():
    start, join, end = chat_input(), shipped_node("Join-1", "CombineText", text2="world"), chat_output()
    edges = [shipped_edge(start, "message", join, "text1"), shipped_edge(join, "combined_text", end, "input_value")]
    return flow([start, join, end], edges)


def chat_group():
    box = group(
        "Box-g",
        [as_the_editor_saves(node("In-1", "own")), node("In-2", "last")],
        [edge("In-1", "In-2", "parts")],
        fields={"t": proxied("In-1", "text", "grouped"), "p": proxied("In-1", "parts", [], list=True)},
        outputs={"In-2_out": ("In-2", "out")},
    )
    entering = edge("ChatInput-1", "Box-g", "p", out="message", proxy=("In-1", "parts"))
    return ending_in_chat([chat_input(), box], [entering], "Box-g", "In-2_out")


def chat_loop():
    start, end = chat_input(), chat_output()
    split = shipped_node("Split-1", "SplitText", separator=" ", chunk_size=1, chunk_overlap=0)
    loop = shipped_node("Loop-1", "LoopComponent")
    body = shipped_node("Body-1", "ParserComponent", pattern="<{text}>")
    rows = shipped_node("Rows-1", "ParserComponent", pattern="{text}", sep="+")
    edges = [
        shipped_edge(start, "message", split, "data_inputs"),
        shipped_edge(split, "dataframe", loop, "data"),
        shipped_edge(loop, "item", body, "input_data"),
        shipped_edge(body, "parsed_text", loop, "item"),
        shipped_edge(loop, "done", rows, "input_data"),
        shipped_edge(rows, "parsed_text", end, "input_value"),
    ]
    return flow([start, split, loop, body, rows, end], edges)


def chat_branch():
    start, yes, no = chat_input(), chat_output(1), chat_output(2)
    values = {"match_text": "open", "true_case_message": "welcome", "false_case_message": "go away"}
    router = shipped_node("If-1", "ConditionalRouter", **values)
    edges = [
        shipped_edge(start, "message", router, "input_text"),
        shipped_edge(router, "true_result", yes, "input_value"),
        shipped_edge(router, "false_result", no, "input_value"),
    ]
    return flow([start, router, yes, no], edges)
