"""A diagnostic's line in the flow's file."""

import json

import pytest

from flow_assembler import assemble, read_flows
from flow_assembler.model.diagnostics import EdgeEnds, diagnose
from tests.support.builder import CODE, chain, edge, field, flow, group, node, proxied

INNER = node("In-1", fields={"count": field("mäny 🌍", "int")}, code=CODE.splitlines())
FLOW = flow(
    [
        node("A-1", 'a "}] \\ text'),
        group("G-1", [group("G-2", [INNER])], fields={"text": proxied("In-1", "text")}),
        node("B-1"),
    ],
    [edge("A-1", "B-1", "text"), edge("A-1", "B-1", "parts"), edge("A-1", "G-1")],
)


def pointed_at(tmp_path, text, encoding="utf-8", **where):
    """The rest of the file from the position on, for its last flow."""
    (path := tmp_path / "a.json").write_bytes(text.encode(encoding))
    *_, file = read_flows([path])
    line, column = file.position(diagnose("component-error", "", **where))
    return "\n".join(text.split("\n")[line - 1 :])[column - 1 :]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize(
    "document", [FLOW, FLOW["data"], {"flow": FLOW}, [FLOW], {"flows": [chain(), FLOW]}], ids=range(5)
)
def test_each_subject_is_found_in_every_wrapper(tmp_path, document, indent):
    text = json.dumps(document, indent=indent, ensure_ascii=False)
    for where, start in [
        ({"vertex_id": "B-1"}, '"B-1"'),
        ({"vertex_id": "G-2", "field": "absent"}, '"G-2"'),
        ({"vertex_id": "In-1", "field": "count"}, '"mäny 🌍"'),
        ({"vertex_id": "In-1", "field": "code", "line": 6}, '"class Words(Component):"'),
        ({"vertex_id": "A-1", "line": 6}, '"from lfx.custom'),
        ({"vertex_id": "In-1", "edge": EdgeEnds(source="A-1", target="In-1")}, '"G-1"'),
    ]:
        assert pointed_at(tmp_path, text, **where).startswith(start), where
    second = pointed_at(tmp_path, text, field="parts", edge=EdgeEnds(source="A-1", target="B-1"))
    assert second.partition('"fieldName": ')[2].startswith('"parts"')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_encodings_and_line_endings_give_the_same_place(tmp_path, encoding):
    for text in (
        json.dumps(FLOW, ensure_ascii=False),
        json.dumps(FLOW, indent=1, ensure_ascii=False).replace("\n", "\r\n"),
    ):
        assert pointed_at(tmp_path, text, encoding, vertex_id="B-1").startswith('"B-1"')


def test_a_fault_with_no_subject_is_at_the_start_of_its_flow(tmp_path):
    path = tmp_path / "a.json"
    malformed = json.dumps(flow([7, {"id": 3}, node("A-1")], [None, {"source": "A-1", "target": []}]))
    path.write_text(f"[\n{json.dumps(chain())},\n 7,\n{json.dumps(chain(1, 2**70))},\n{malformed}]")
    found = [
        {file.position(each).line for each in assemble(file.data, instantiate=False).diagnostics}
        for file in read_flows([path])
    ]
    assert found == [set(), {3}, {4}, {5}]
