"""What flows in files refer to: each other, and things that a server must have."""

import pytest

from tests.harness.commands import call, lines, write
from tests.langflow.judged import calling, echo, reading
from tests.support.builder import CODE, flow, node
from tests.support.installed import shipped_node

INNER = "00000000-0000-4000-8000-000000000001"
FAILING = node("Step-a", code=CODE.replace("return Message(", "return Mesage("))


@pytest.mark.parametrize(
    ("inner", "found"),
    [
        (flow(*echo(), name="Renamed") | {"id": INNER}, []),
        (flow(*echo(), name="Inner"), []),
        (flow(*echo(middle=FAILING)) | {"id": INNER}, [("called-flow-fails", True)]),
        (flow(*echo(end="ChatOutput-new")) | {"id": INNER}, [("called-flow-changed", True)]),
        (flow(*echo(), name="Another"), [("called-flow-missing", False)]),
    ],
)
def test_check_resolves_run_flow_among_the_folders_flows(tmp_path, inner, found):
    write(tmp_path / "a.json", flow(*calling("Inner", INNER), name="Outer"))
    write(tmp_path / "b.json", inner)
    outer = next(
        each for each in lines(call("check", "--no-instantiate", "--json", tmp_path)) if each["name"] == "Outer"
    )
    assert [(each["code"], each["stops_run"]) for each in outer["diagnostics"]] == found
    assert outer["runnable"] == (not any(stops for _, stops in found))


def test_requirements_name_what_a_server_must_have(tmp_path):
    reader = shipped_node("File-a", "File")
    reader["data"]["node"]["template"]["path"]["file_path"] = [f"{INNER}/notes.txt"]
    tools = shipped_node("MCP-a", "MCPTools", mcp_server={"name": "orders"})
    base = shipped_node("Base-a", "KnowledgeBase", knowledge_base="handbook")
    path = write(tmp_path / "a.json", flow([reading("TEAM"), reader, tools, base]))
    printed = call("flows", "--requirements", path).stdout.splitlines()
    assert [line for line in printed if line.startswith("#")] == [
        f"# file '{INNER}/notes.txt'",
        "# knowledge-base 'handbook'",
        "# mcp-server 'orders'",
        "# variable 'TEAM'",
    ]
