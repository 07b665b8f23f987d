import uuid

import pytest

from flow_assembler.assembly import assemble
from flow_assembler.settings import Settings
from tests.inspections.proof import judged, run
from tests.support.builder import codes, edge, field, flow, node, output
from tests.support.installed import shipped_node
from tests.support.oracle import lfx_graph
from tests.support.samples import part_of, taking, tool
from tests.support.shortcuts import built, structure


def holding(declared, value, type, **extra):
    return [taking("Mine-1", declared.replace("(", "(name='x', ", 1), "x", field(value, type, **extra))]


@pytest.mark.parametrize(
    ("declared", "type", "bad", "good"),
    [
        ("IntInput()", "int", "plenty", " 12 "),
        ("FloatInput()", "float", "1,5", ""),
        ("DictInput()", "dict", "{a: 1}", '{"a": 1}'),
        ("NestedDictInput()", "NestedDict", "[1]", {"a": [1]}),
        ("TabInput(options=['a', 'b'])", "tab", "c", "b"),
        ("MultiselectInput(options=['a'], value=[])", "str", "a", ["a"]),
        ("MessageTextInput()", "str", ["a"], "a"),
    ],
)
def test_a_value_that_the_input_refuses(declared, type, bad, good):
    (found,), _ = judged(holding(declared, bad, type), warns=["value-refused"], fails=True)
    assert found.field == "x"
    judged(holding(declared, good, type))


@pytest.mark.parametrize(
    ("declared", "type", "value", "read_as"),
    [
        ("BoolInput()", "bool", "false", "True"),
        ("BoolInput()", "bool", "No", "True"),
        ("BoolInput(value=True)", "bool", 0, "True"),
        ("IntInput()", "int", 2.7, "2"),
        ("StrInput(value='usual')", "str", 8080, "'usual'"),
    ],
)
def test_a_value_that_lfx_misreads(declared, type, value, read_as):
    assert judged(holding(declared, value, type), warns=["value-misread"])[1].says("Mine-1") == read_as


@pytest.mark.parametrize(
    ("declared", "type", "value"),
    [("BoolInput()", "bool", "true"), ("BoolInput(value=True)", "bool", 1), ("IntInput()", "int", 2.0)],
)
def test_an_odd_value_that_comes_out_right_gets_no_warning(declared, type, value):
    judged(holding(declared, value, type))


def test_a_value_that_a_run_replaces_is_not_judged():
    assert codes(built(holding("IntInput()", "MY_LIMIT", "int", load_from_db=True))) == []
    assert codes(built(holding("IntInput()", "plenty", "int", show=False))) == []
    linked = holding("IntInput()", "plenty", "int", input_types=["Message"])
    assert judged([node("Up-1", "7"), *linked], [edge("Up-1", "Mine-1", "x")])[1].says("Mine-1") == "7"


def test_a_refused_secret_is_not_quoted():
    (found,) = built(holding("IntInput()", "hunter2-hunter2", "int", password=True)).diagnostics
    assert (found.code, "hunter2" in found.message) == ("value-refused", False)


@pytest.mark.parametrize(
    ("type", "name"),
    [
        ("RunFlow", "flow_name_selected"),
        ("SubFlow", "flow_name"),
        ("FlowTool", "flow_name"),
        ("File", "path"),
        ("CSVtoData", "csv_file"),
        ("JSONtoData", "json_file"),
    ],
)
def test_no_flow_or_file_is_chosen(type, name):
    values = {"tool_name": "tool"} if type == "FlowTool" else {}
    (found,), _ = judged([shipped_node("Only-1", type, **values)], warns=["required-input-missing"], fails=True)
    assert found.field == name


def test_a_file_may_come_by_a_link_or_from_an_agent(tmp_path):
    (tmp_path / "notes.txt").write_text("noted")
    reader = shipped_node("File-1", "File", delete_server_file_after_processing=False)
    _, ran = judged([node("Path-1", str(tmp_path / "notes.txt")), reader], [edge("Path-1", "File-1", "file_path")])
    assert ran.says("File-1") == "noted"
    part_of(reader)["tool_mode"] = True
    assert codes(built([reader])) == []


def test_the_outputs_of_a_chosen_flow_are_not_stale():
    saved = shipped_node("Run-1", "RunFlow", flow_name_selected="Other")
    part_of(saved)["outputs"] = [output("ChatOutput-1~message", method="_resolve_flow_output__ChatOutput_1__message")]
    assert codes(built([saved])) == []


def test_an_argument_that_an_agent_fills_is_not_missing():
    required = {"text": field(required=True, tool_mode=True), "key": field(required=True)}
    assert [found.field for found in built([tool("join", fields=required)]).diagnostics] == ["key"]
    assert [found.field for found in built([node("Mine-1", fields=required)]).diagnostics] == ["key", "text"]


def with_file(path):
    return [node("Mine-1", fields={"doc": field("", "file", file_path=path)})]


@pytest.mark.parametrize("path", ["/srv/notes.txt", "notes.txt"])
def test_a_path_that_lfx_refuses_while_access_is_restricted(path, lfx_settings, monkeypatch):
    judged(with_file(path), restrict_local_file_access=False)
    monkeypatch.setattr(lfx_settings, "restrict_local_file_access", True)
    outcome = structure(with_file(path), restrict_local_file_access=True)
    assert (codes(outcome), outcome.runnable) == (["file-outside-storage"], False)
    assert "RESTRICT_LOCAL_FILE_ACCESS" in run(flow(with_file(path)), flow_id=str(uuid.uuid4())).error


def test_a_path_in_the_flows_own_folder_is_not_refused(lfx_settings, monkeypatch):
    monkeypatch.setattr(lfx_settings, "restrict_local_file_access", True)
    flow_id = str(uuid.uuid4())
    saved = flow(with_file(f"{lfx_settings.config_dir}/{flow_id}/notes.txt"))
    assert codes(assemble(saved, settings=Settings(restrict_local_file_access=True))) == []
    assert [vertex.id for vertex in lfx_graph(saved, flow_id=flow_id).vertices] == ["Mine-1"]


def test_access_is_restricted_as_in_the_installed_lfx_unless_langflows_variable_says_otherwise(
    lfx_settings, monkeypatch
):
    by_default = type(lfx_settings).model_fields["restrict_local_file_access"].default
    assert structure(with_file("/srv/notes.txt")).runnable != by_default
    monkeypatch.setenv("LANGFLOW_RESTRICT_LOCAL_FILE_ACCESS", str(not by_default))
    assert structure(with_file("/srv/notes.txt")).runnable == by_default
