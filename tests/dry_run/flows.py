from itertools import pairwise

from tests.harness.model_server import MODEL
from tests.support.builder import edge, flow, node
from tests.support.chats import chat_input, chat_output
from tests.support.installed import shipped_edge, shipped_node
from tests.support.samples import coded

IMPORTS = "import datetime, hashlib, hmac, json, os, random, re, socket, httpx, pandas"
CHOSEN = [{"name": MODEL, "provider": "OpenAI", "metadata": {}}]


def custom(body, id="Mine-1", **options):
    return node(id, code=coded(body, before=IMPORTS, inputs=options.pop("inputs", "")), **options)


def chat(*nodes):
    """Chat Input, then these custom components in a row, then Chat Output."""
    ids = [each["id"] for each in nodes]
    edges = [
        edge("ChatInput-1", ids[0], out="message"),
        *(edge(*pair) for pair in pairwise(ids)),
        edge(ids[-1], "ChatOutput-1", "input_value"),
    ]
    return flow([chat_input(), *nodes, chat_output()], edges)


def row(*steps):
    """The same with shipped components. Each step is an input's name, a node and an output's name."""
    steps = [(None, chat_input(), "message"), *steps, ("input_value", chat_output(), None)]
    edges = [shipped_edge(source, out, target, into) for (_, source, out), (into, target, _) in pairwise(steps)]
    return flow([each for _, each, _ in steps], edges)


def split():
    return "data_inputs", shipped_node("Split-1", "SplitText"), "dataframe"


def parser(pattern):
    return "input_data", shipped_node("Parser-1", "ParserComponent", pattern=pattern), "parsed_text"


def structured(output):
    schema = [{"name": "city", "description": "Where", "type": "str", "multiple": "False"}]
    saved = shipped_node("Schema-1", "StructuredOutput", model=CHOSEN, output_schema=schema)
    return "input_value", saved, output


def warnings(outcome):
    assert outcome.status == "assembled", outcome.diagnostics
    return [(each.code, each.vertex_id, each.stops_run) for each in outcome.diagnostics if each.severity == "warning"]


def not_reached(outcome):
    return {each.vertex_id: each.why for each in outcome.dry_run.not_reached}
