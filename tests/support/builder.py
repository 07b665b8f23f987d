"""Builds flows in the form that Langflow saves, from components written for these tests."""

import textwrap
from itertools import pairwise

from flow_assembler.flows.reading import at

CODE = """\
from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema.message import Message


class Words(Component):
    inputs = [MessageTextInput(name="text"), MessageTextInput(name="parts", is_list=True)]
    outputs = [Output(name="out", method="join")]

    def join(self) -> Message:
        return Message(text=" ".join(word for word in [*(self.parts or []), self.text] if word))
"""
FIRST_FREE_LINE = CODE.count("\n") + 1


def running(statements):
    """The usual component, with statements that run in its class body, from `FIRST_FREE_LINE` on."""
    return CODE + textwrap.indent(textwrap.dedent(statements).strip("\n"), "    ") + "\n"


def field(value="", type="str", **extra):
    return {"type": type, "value": value, "show": True, "required": False, "list": False} | extra


def output(name="out", types=("Message",), method="join", **extra):
    return {"name": name, "display_name": name, "types": list(types), "method": method, "cache": True} | extra


def node(id, text="", *, code=CODE, fields=None, outputs=None, type=None, **extra):
    template = {
        "_type": "Component",
        "code": field(code, "code"),
        "text": field(text, input_types=["Message"]),
        "parts": field([], input_types=["Message"], list=True),
    } | (fields or {})
    component = {"display_name": id.partition("-")[0], "template": template, "outputs": outputs or [output()]} | extra
    data = {"id": id, "type": type or id.partition("-")[0], "node": component}
    return {"id": id, "type": "genericNode", "position": {"x": 0, "y": 0}, "data": data}


def edge(source, target, param="text", *, out="out", gives=("Message",), takes=("Message",), proxy=None):
    source_handle = {"dataType": source.partition("-")[0], "id": source, "name": out, "output_types": list(gives)}
    target_handle = {"fieldName": param, "id": target, "inputTypes": list(takes), "type": "str"}
    if proxy:
        target_handle["proxy"] = {"id": proxy[0], "field": proxy[1]}
    return {"source": source, "target": target, "data": {"sourceHandle": source_handle, "targetHandle": target_handle}}


def loop_back(source, target, into, *, out="out", gives=("Message",), takes=("Message",)):
    saved = edge(source, target, out=out, gives=gives)
    saved["data"]["targetHandle"] = {"dataType": "Loop", "id": target, "name": into, "output_types": list(takes)}
    return saved


def proxied(member, name, value="", **extra):
    """A group's field that stands for a member's."""
    return field(value, input_types=["Message"], proxy={"id": member, "field": name}, **extra)


def group(id, nodes, edges=(), *, fields=None, outputs=None, **extra):
    """`outputs` maps each of the group's output names to a member and its output."""
    component = {
        "display_name": "Group",
        "template": fields or {},
        "outputs": [output(name, proxy={"id": to[0], "name": to[1]}) for name, to in (outputs or {}).items()],
        "flow": {"data": {"nodes": list(map(as_the_editor_saves, nodes)), "edges": list(edges)}},
    } | extra
    return {"id": id, "type": "genericNode", "data": {"id": id, "type": "GroupNode", "node": component}}


def flow(nodes, edges=(), name="Test flow"):
    return {"name": name, "data": {"nodes": list(nodes), "edges": list(edges)}}


def chain(length=2, text="hello", **options):
    ids = [f"Step-{number}" for number in range(length)]
    return flow([node(id, text, **options) for id in ids], [edge(*pair) for pair in pairwise(ids)])


def template_of(saved, position=0):
    return saved["data"]["nodes"][position]["data"]["node"]["template"]


def codes(outcome, severity=None):
    return [found.code for found in outcome.diagnostics if severity in (None, found.severity)]


def as_the_editor_saves(saved):
    """Gives a node's fields the keys without which lfx cannot put a group's value into them."""
    for name, each in (at(saved, "data", "node", "template") or {}).items():
        if isinstance(each, dict):
            each |= {"name": name, "advanced": False} | each
    return saved
