"""Flows that refer to things in a real Langflow, and a check of each verdict against `/run`."""

import copy
import uuid

from tests.harness.processes import eventually
from tests.support.builder import edge, field, flow, node
from tests.support.installed import shipped_edge, shipped_node

# Each is brought about in test_references.py or test_called_flows.py, where `expect` takes no other code.
CODES = {
    *("variable-missing", "variable-refused", "provider-key-missing", "file-missing", "mcp-server-missing"),
    *("knowledge-base-missing", "connection-missing", "langflow-lacks-package", "worker-lacks-package"),
    *("called-flow-missing", "called-flow-fails", "called-flow-changed", "flows-call-in-a-ring", "not-looked-up"),
}


def unique(stem):
    """Letters only, since a name with many digits looks like a key."""
    return f"{stem}_{uuid.uuid4().hex[:10].translate(str.maketrans('0123456789', 'ghijklmnop')).upper()}"


def create(user, nodes, edges=(), **more):
    return user.create(flow(nodes, edges, name=unique("Flow")) | more)


def findings(verdict):
    return [found for found in verdict["diagnostics"] if found["code"] in CODES]


def expect(user, flow_id, *codes, runs):
    """The verdict has these findings and no others, and it and `/run` agree on whether the flow runs."""
    verdict, answer = user.verdict(flow_id), user.run(flow_id, {"input_value": "Hello"})
    assert (answer.status_code == 200) == runs, answer.text[:1000]
    assert ([found["code"] for found in findings(verdict)], verdict["runnable"]) == ([*codes], runs), verdict
    assert all(found["hint"] and found["vertex_id"] and found["message"].endswith(".") for found in findings(verdict))
    return verdict


def published(client, user, flow_id, condition):
    """The flow's line in the inventory, once it meets the condition."""

    def line():
        return next(
            (each for each in client.flows(tenant=user.id) if each.flow_id == flow_id and condition(each)), None
        )

    return eventually(line, 20, 0.2)


def bound(variable, input_type="MessageTextInput", **extra):
    return field(variable, load_from_db=True, _input_type=input_type, **extra)


def reading(variable):
    return node("Reader-a", fields={"text": bound(variable, display_name="Text")})


def add_variable(user, name, value="a value", type="Generic", fields=()):
    return user.call("POST", "variables/", {"name": name, "value": value, "type": type, "default_fields": [*fields]})[
        "id"
    ]


def answering(source, output, *others):
    """The nodes and edges of a flow that ends in a Chat Output."""
    end = shipped_node("ChatOutput-z", "ChatOutput")
    return [*others, source, end], [shipped_edge(source, output, end, "input_value")]


def echo(start="ChatInput-a", end="ChatOutput-z", middle=None):
    first, last = shipped_node(start, "ChatInput"), shipped_node(end, "ChatOutput")
    if not middle:
        return [first, last], [shipped_edge(first, "message", last, "input_value")]
    edges = [edge(start, middle["id"], "parts", out="message"), shipped_edge(middle, "out", last, "input_value")]
    return [first, middle, last], edges


def calling(name, flow_id):
    """A flow that passes its input through an `echo`, with Run Flow as the editor saves it."""
    (first, last), _ = echo()
    call = shipped_node("RunFlow-a", "RunFlow", flow_name_selected=name, flow_id_selected=flow_id)
    component = call["data"]["node"]
    given = copy.deepcopy(first["data"]["node"]["template"]["input_value"])
    component["template"]["ChatInput-a~input_value"] = given | {
        "name": "ChatInput-a~input_value",
        "input_types": ["Message"],
    }
    component["outputs"] = [last["data"]["node"]["outputs"][0] | {"name": "ChatOutput-z~message"}]
    edges = [
        shipped_edge(first, "message", call, "ChatInput-a~input_value"),
        shipped_edge(call, "ChatOutput-z~message", last, "input_value"),
    ]
    return [first, call, last], edges
