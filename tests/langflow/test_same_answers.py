"""The example scheduler gives the answers of a real Langflow's `/run`, for the same flow and the same request."""

import json
import re
import sys
import uuid

import pytest

from tests.harness.model_server import HOST, MODEL, starter_with_model
from tests.harness.processes import ROOT, LocalProcess, environment, eventually
from tests.support.chats import chat_loop
from tests.support.installed import shipped_edge, shipped_node


def loop_with_a_model():
    """Asks the model about each word of the input."""
    saved = chat_loop()
    nodes = {node["id"]: node for node in saved["data"]["nodes"]}
    chosen = [{"name": MODEL, "provider": "OpenAI", "metadata": {}}]
    model = shipped_node("Model-1", "LanguageModelComponent", model=chosen)
    saved["data"]["nodes"].append(model)
    saved["data"]["edges"] = [
        *(edge for edge in saved["data"]["edges"] if edge["source"] != "Body-1"),
        shipped_edge(nodes["Body-1"], "parsed_text", model, "input_value"),
        shipped_edge(model, "text_output", nodes["Loop-1"], "item"),
    ]
    return saved


@pytest.fixture(scope="module")
def scheduler(langflow_redis, tmp_path_factory):
    """It has no key and no model's address of its own: those come with each request."""
    env = environment(redis_url=langflow_redis.url) | {"LANGFLOW_SSRF_ALLOWED_HOSTS": HOST}
    streams = [f"flow-assembler:results:{name}" for name in ("assembled", "failed")]
    for stream in streams:  # So that it runs nothing of other tests.
        langflow_redis.redis.xgroup_create(stream, "example-scheduler", "$", mkstream=True)
    command = [sys.executable, ROOT / "examples/scheduler.py"]
    with LocalProcess(command, tmp_path_factory.mktemp("scheduler"), env) as process:
        yield process
    for stream in streams:
        langflow_redis.redis.xgroup_destroy(stream, "example-scheduler")


def from_langflow(author, flow_id, body, stream):
    response = author.run(flow_id, body, stream=stream)
    assert response.is_success, response.text
    if not stream:
        return [{"event": "end", "data": {"result": response.json()}}]
    return [json.loads(line) for line in response.text.splitlines() if line]


def from_the_scheduler(server, tenant, flow_id, request):
    job_id = server.client().submit(flow_id=flow_id, reason="run", request=request, tenant=tenant)
    replies = []
    while not replies or replies[-1]["event"] == "token":
        replies.append(json.loads(server.redis.blpop(f"replies:{job_id}", 120)[1]))
    return replies


def answer_in(replies, model_server):
    """All but ids and times: the tokens, the outputs, and what the model was asked."""
    assert replies[-1]["event"] == "end", replies[-1]
    result = replies[-1]["data"]["result"]
    (run,) = result["outputs"]
    kept = ("text", "sender", "sender_name", "session_id", "flow_id")
    asked = list(model_server.requests)
    for each in asked:  # lfx hands an agent its tools in the order of a set.
        each.get("tools", []).sort(key=lambda tool: tool["function"]["name"])
    model_server.requests.clear()
    return {
        "tokens": [reply["data"]["chunk"] for reply in replies if reply["event"] == "token"],
        "session": result["session_id"],
        "inputs": run["inputs"],
        "outputs": {end["component_id"]: [end["results"]["message"][key] for key in kept] for end in run["outputs"]},
        "asked": asked,
    }


@pytest.mark.parametrize(
    ("name", "body", "expected", "prompt"),
    [
        (
            "Basic Prompting",
            {"input_value": "Hello there", "tweaks": {"template": "Answer as a pirate.", "temperature": 0.7}},
            "You said: Hello there",
            "Answer as a pirate.",
        ),
        (
            "Simple Agent",
            {
                "input_value": 'call evaluate_expression {"expression": "6 * 7"}',
                "tweaks": {"Agent": {"system_prompt": {"value": "Use your tools."}, "add_calculator_tool": True}},
            },
            "The tool said: .*42.*",
            "Use your tools.",
        ),
        (
            "Loop",
            {"input_value": "a b", "tweaks": {"Body-1": {"pattern": "[{text}]"}, "Model-1": {"system_message": "Hi."}}},
            r"You said: \[a\]\+You said: \[b\]",
            "Hi.",
        ),
    ],
    ids=["Basic Prompting", "Simple Agent", "Loop"],
)
@pytest.mark.usefixtures("scheduler")
def test_the_example_scheduler_answers_as_langflow_does(
    author, langflow_redis, model_server, name, body, expected, prompt
):
    saved = loop_with_a_model() if name == "Loop" else starter_with_model(name)
    flow_id = author.create(saved | {"name": f"{name} {uuid.uuid4()}"})
    eventually(lambda: langflow_redis.client().latest(flow_id, tenant=author.id), 120)
    variables = {name: value for name, value in model_server.variables.items() if name.startswith("OPENAI_")}

    for stream in (False, True):
        request = body | {"session_id": uuid.uuid4().hex}  # A new one, so that Langflow remembers nothing.
        model_server.requests.clear()
        theirs = answer_in(from_langflow(author, flow_id, request, stream), model_server)
        request |= {"stream": stream, "variables": variables}
        ours = answer_in(from_the_scheduler(langflow_redis, author.id, flow_id, request), model_server)

        assert ours == theirs
        ((text, *_),) = ours["outputs"].values()
        assert re.fullmatch(expected, text, re.DOTALL)
        assert prompt in ours["asked"][0]["messages"][0]["content"]
        assert "".join(ours["tokens"]) == (text if stream and name != "Loop" else "")
