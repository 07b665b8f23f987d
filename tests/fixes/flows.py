"""Nodes as an earlier Langflow might have saved them, with code that is written for these tests."""

from flow_assembler import restore
from flow_assembler.model.source import Source
from tests.dry_run.flows import row
from tests.harness.model_server import MODEL
from tests.support.builder import field, output
from tests.support.chats import cached, run
from tests.support.installed import component_index, shipped_node

KEY = "sk-kept-9f8e7d6c5b4a"
_GONE = "from langchain.gone_since import Thing\n"


def broken_by_upgrade(id, type, **values):
    """A shipped component whose code imports what is no longer there."""
    return with_code(id, type, _GONE + installed_code(type), **values)


def outdated(id, type, **values):
    return with_code(id, type, installed_code(type) + "\n", **values)


def with_code(id, type, code, **values):
    saved = shipped_node(id, type, code=code, **values)
    saved["data"]["node"]["metadata"]["code_hash"] = Source.of(code).sha256[:12]
    return saved


def installed_code(type):
    return component_index()[type]["template"]["code"]["value"]


def prompt_chat(saved=None):
    saved = saved or broken_by_upgrade("Prompt-1", "Prompt Template", template="Dear {name}")
    saved["data"]["node"]["template"]["name"] = field(input_types=["Message"], name="name", display_name="name")
    saved["data"]["node"]["custom_fields"] = {"template": ["name"]}
    return row(("name", saved, "prompt"))


def old_agent(**fields):
    """It names its provider and its model in two fields, as before there was a model picker."""
    code = f"{_GONE}from lfx.custom import Component\n\n\nclass AgentComponent(Component):\n    pass\n"
    template = {
        "_type": "Component",
        "code": field(code, "code"),
        "agent_llm": field("OpenAI", display_name="Model Provider"),
        "model_name": field(MODEL),
        "api_key": field(KEY, password=True),
        "system_prompt": field("Answer in rhymes."),
        "input_value": field(input_types=["Message"]),
        "tools": field("", "other", input_types=["Tool"], list=True),
    } | fields
    outputs = [output("response", method="message_response")]
    component = {"display_name": "Poet", "template": template, "outputs": outputs}
    data = {"id": "Agent-1", "type": "Agent", "node": component}
    return {"id": "Agent-1", "type": "genericNode", "position": {"x": 500, "y": 40}, "data": data}


def agent_chat(**fields):
    return row(("input_value", old_agent(**fields), "response"))


def node_of(saved, id):
    return next(each for each in saved["data"]["nodes"] if each["id"] == id)


def fields_of(saved, id):
    return node_of(saved, id)["data"]["node"]["template"]


def texts(changes):
    return [f"{change.component}: {text}" for change in changes for text in change.texts]


def verdicts(found):
    return found.before.runnable, found.after.runnable


def answers(saved, text="hello"):
    return list(run(restore(cached(saved)), text).values())
