import copy
import json
import re

import pytest

from flow_assembler.assembly import assemble
from flow_assembler.flows.canonical import flow_hash
from flow_assembler.model.errors import FlowError
from tests.support.builder import CODE, chain, edge, field, flow, group, node, template_of


def sample():
    rows = field([{"b": 1, "a": 2}], "table")
    edges = [edge("Step-1", "Step-2"), edge("Step-1", "Step-2", "parts")]
    return flow([node("Step-1", "hello", fields={"rows": rows}), node("Step-2")], edges)


def in_a_group(saved):
    return flow([group("Box-g", saved["data"]["nodes"], saved["data"]["edges"])])


def first_node(saved):
    return saved["data"]["nodes"][0]


def first_edge(saved):
    return saved["data"]["edges"][0]


NO_EFFECT = {
    "name, id and dates": lambda saved: saved.update(name="New", id="7", updated_at="2026-01-01", description="d"),
    "viewport": lambda saved: saved["data"].update(viewport={"x": 1, "y": 2, "zoom": 3}),
    "position": lambda saved: first_node(saved).update(position={"x": 9, "y": 9}, positionAbsolute={"x": 9}),
    "size": lambda saved: first_node(saved).update(width=1, height=2, measured={"width": 1}),
    "selection and dragging": lambda saved: first_node(saved).update(selected=True, dragging=True),
    "a note": lambda saved: saved["data"]["nodes"].insert(0, {"id": "note-1", "type": "noteNode", "data": {}}),
    "edge id": lambda saved: first_edge(saved).update(id="xy-edge"),
    "edge styling": lambda saved: first_edge(saved).update(animated=True, className="c", style={}, selected=True),
    "editor's keys": lambda saved: template_of(saved).update(_frontend_node_flow_id={"value": "7"}, is_refresh=True),
    "key order": lambda saved: template_of(saved).update(text=dict(reversed(template_of(saved).pop("text").items()))),
    "code as lines": lambda saved: template_of(saved)["code"].update(value=CODE.split("\n")),
}
EFFECT = {
    "a value": lambda saved: template_of(saved)["text"].update(value="hello "),
    "a number's type": lambda saved: template_of(saved)["rows"].update(value=[{"b": 1.0, "a": 2}]),
    "code": lambda saved: template_of(saved)["code"].update(value=CODE + "\n"),
    "an unknown key of the data": lambda saved: first_node(saved)["data"].update(future=1),
    "an unknown key of the component": lambda saved: first_node(saved)["data"]["node"].update(future=1),
    "a field named like a canvas key": lambda saved: template_of(saved).update(position=field()),
    "a value's key named like the editor's": lambda saved: template_of(saved)["rows"]["value"][0].update(is_refresh=1),
    "frozen": lambda saved: first_node(saved)["data"]["node"].update(frozen=True),
    "node order": lambda saved: saved["data"]["nodes"].reverse(),
    "edge order": lambda saved: saved["data"]["edges"].reverse(),
    "a handle": lambda saved: first_edge(saved)["data"]["targetHandle"].update(inputTypes=["Message", "Data"]),
    "column order": lambda saved: template_of(saved)["rows"].update(value=[{"a": 2, "b": 1}]),
}
PLACES = pytest.mark.parametrize("place", [copy.deepcopy, in_a_group], ids=["at the top", "in a group"])


@PLACES
@pytest.mark.parametrize("change", NO_EFFECT)
def test_the_canvas_has_no_effect_on_the_hash_or_the_graph(change, place):
    saved = sample()
    NO_EFFECT[change](saved)
    before, after = (assemble(place(each), instantiate=False) for each in (sample(), saved))
    assert after.flow_hash == before.flow_hash
    assert after.graph.to_json() == before.graph.to_json()


@PLACES
@pytest.mark.parametrize("change", EFFECT)
def test_everything_else_changes_the_hash(change, place):
    saved = sample()
    EFFECT[change](saved)
    assert flow_hash(place(saved)) != flow_hash(place(sample()))


def test_a_groups_own_name_and_viewport_have_no_effect():
    saved = in_a_group(sample())
    inner = first_node(saved)["data"]["node"]["flow"]
    inner.update(name="Other", id="7")
    inner["data"]["viewport"] = {"zoom": 2}
    assert flow_hash(saved) == flow_hash(in_a_group(sample()))


def test_every_form_of_one_flow_has_one_hash():
    saved = sample()
    forms = [saved, saved["data"], {"flow": saved}, {"flows": [saved]}, json.dumps(saved, indent=4)]
    (only,) = {flow_hash(form) for form in [*forms, json.dumps(saved).encode("utf-16")]}
    assert re.fullmatch("[0-9a-f]{64}", only)


def test_the_spacing_of_a_handle_written_as_text_has_no_effect():
    hashes = set()
    for separators in ((",", ":"), (", ", ": ")):
        saved = sample()
        for side, handle in first_edge(saved)["data"].items():
            first_edge(saved)[side] = json.dumps(handle, separators=separators).replace('"', "œ")
        hashes.add(flow_hash(saved))
    assert len(hashes) == 1


def test_the_name_is_attached_to_the_outcome_and_is_not_in_the_graph():
    outcome = assemble(sample() | {"name": "Quarterly report"}, instantiate=False)
    assert outcome.name == "Quarterly report"
    assert b"Quarterly" not in outcome.graph.to_json()


@pytest.mark.parametrize("number", [2**64 - 1, -(2**63), 2**53 + 1, str(2**70)])
def test_a_large_integer_is_kept_exact(number):
    outcome = assemble(chain(1, fields={"x": field(number, "Any")}), instantiate=False)
    assert repr(outcome.graph.vertices[0].params["x"].value) == repr(number)


@pytest.mark.parametrize("write", [dict, json.dumps])
@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 10**40])
def test_an_integer_beyond_64_bits_is_refused_and_not_rounded(number, write):
    with pytest.raises(FlowError, match="64 bits"):
        flow_hash(write(chain(1, fields={"x": field(number, "int")})))


def test_input_that_is_no_flow_has_no_hash():
    with pytest.raises(FlowError) as raised:
        flow_hash({"data": None})
    assert raised.value.code == "not-a-flow"
    assert assemble({"data": None}).flow_hash is None
