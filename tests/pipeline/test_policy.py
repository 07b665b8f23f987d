import pytest

from flow_assembler.assembly import assemble
from tests.support.builder import CODE, codes, field, flow, group, node, proxied, running
from tests.support.installed import component_index, migration_table, shipped_node
from tests.support.samples import substituting
from tests.support.shortcuts import built, structure

OFF = {"allow_custom_components": False}


def shipped_code(type):
    return component_index()[type]["template"]["code"]["value"]


def migration(kind):
    entry = next(entry for entry in migration_table()["entries"] if entry.get(kind))
    return entry[kind], entry["target"]


def buried(member):
    return group("Outer-g", [group("Inner-g", [member])])


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def marking(marker):
    """Source that leaves a file behind when it is executed."""
    return running(f"open({str(marker)!r}, 'w').close()")


@pytest.mark.parametrize("place", [dict, buried], ids=["at the top", "in a group"])
@pytest.mark.parametrize("kind", ["bare_class_name", "import_path", "legacy_slot"])
def test_an_old_type_name_is_migrated(kind, place):
    old, new = migration(kind)
    outcome = structure([place(node("Old-1", type=old))])
    assert codes(outcome) == codes(outcome, "note") == ["component-migrated", "component-not-installed"]
    assert outcome.graph.vertex("Old-1").type == new


def test_an_ambiguous_name_stays_with_a_warning():
    entry = migration_table()["ambiguous_bare_names"][0]
    outcome = structure([node("Old-1", type=entry["name"])])
    assert codes(outcome, "warning") == ["component-name-ambiguous"]
    assert entry["candidates"][0] in outcome.diagnostics[0].message
    assert outcome.graph.vertex("Old-1").type == entry["name"]


@pytest.mark.parametrize("blocked", [0, 1], ids=["old name blocked", "new name blocked"])
@pytest.mark.parametrize("saved", [0, 1], ids=["old name saved", "new name saved"])
def test_the_block_list_holds_for_the_saved_name_and_the_migrated_one(saved, blocked):
    names = migration("bare_class_name")
    outcome = structure([buried(node("Old-1", type=names[saved])), node("Fine-1")], blocked_components=[names[blocked]])
    assert codes(outcome, "error") == ["blocked-component"]
    (found,) = (each for each in outcome.diagnostics if each.severity == "error")
    assert (found.vertex_id, "FLOW_ASSEMBLER_BLOCKED_COMPONENTS" in found.hint) == ("Old-1", True)


def test_a_blocked_components_code_is_blocked_under_any_type():
    outcome = structure([node("Renamed-1", code=shipped_code("CombineText"))], blocked_components=["CombineText"])
    assert codes(outcome) == ["blocked-component"]


def test_langflows_switch_blocks_code_interpreters(monkeypatch):
    nodes = [buried(shipped_node("Repl-1", "PythonREPLComponent")), shipped_node("Join-1", "CombineText")]
    assert structure(nodes).status == "assembled"
    monkeypatch.setenv("LANGFLOW_BLOCK_CODE_INTERPRETER_COMPONENTS", "true")
    errors = [(each.code, each.vertex_id) for each in structure(nodes).diagnostics if each.severity == "error"]
    assert errors == [("blocked-component", "Repl-1")]


@pytest.mark.parametrize(
    ("ours", "langflows", "status"),
    [("", "", "assembled"), ("", "false", "rejected"), ("true", "false", "assembled"), ("false", "true", "rejected")],
)
def test_our_switch_for_custom_components_falls_back_on_langflows(monkeypatch, ours, langflows, status):
    monkeypatch.setenv("FLOW_ASSEMBLER_ALLOW_CUSTOM_COMPONENTS", ours)
    monkeypatch.setenv("LANGFLOW_ALLOW_CUSTOM_COMPONENTS", langflows)
    assert assemble(flow([node("Mine-1")]), instantiate=False).status == status


def with_proxied_code(member, code):
    inner = group("Inner-g", [member], fields={"c": proxied(member["id"], "code", shipped_code("CombineText"))})
    return group("Outer-g", [inner], fields={"d": proxied("Inner-g", "c", code)})


CARRIERS = {
    "a node": lambda code: node("Mine-1", code=code),
    "lines": lambda code: node("Mine-1", code=code.split("\n")),
    "a hidden field of another type": lambda code: node("Mine-1", fields={"code": field(code, show=False)}),
    "a nested group": lambda code: buried(node("Mine-1", code=code)),
    "a proxy": lambda code: with_proxied_code(node("Mine-1", code=shipped_code("CombineText")), code),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_with_custom_components_off_no_source_from_the_flow_runs(carrier, marking, marker):
    nodes = [CARRIERS[carrier](marking)]
    assert codes(built(nodes, **OFF)) == ["custom-code-forbidden"]
    assert not marker.exists()
    assert built(nodes).status == "assembled"
    assert marker.exists()


@substituting
@pytest.mark.parametrize("by_proxy", [False, True])
def test_a_shipped_type_with_other_code_gets_the_installed_code(by_proxy, marking, marker):
    saved = shipped_node("Join-1", "CombineText", code=marking)
    outcome = built([with_proxied_code(saved, marking) if by_proxy else saved], **OFF)
    assert codes(outcome, "note") == ["component-updated", "component-legacy"]
    assert list(outcome.graph.sources.values()) == [shipped_code("CombineText")]
    assert outcome.graph.vertex("Join-1").component.class_name == "CombineTextComponent"
    assert not marker.exists()


def test_langflows_switch_turns_the_substitution_off(monkeypatch):
    monkeypatch.setenv("LANGFLOW_SUBSTITUTE_OUTDATED_COMPONENT_CODE", "false")
    outdated = shipped_node("Join-1", "CombineText", code=shipped_code("CombineText") + "\n")
    assert codes(structure([outdated], **OFF)) == ["custom-code-forbidden"]


def test_with_custom_components_on_the_saved_code_stays():
    assert list(structure([shipped_node("Join-1", "CombineText", code=CODE)]).graph.sources.values()) == [CODE]


def test_shipped_source_is_trusted_under_any_type():
    assert codes(structure([node("Renamed-1", code=shipped_code("CombineText"))], **OFF)) == []


def test_the_operators_files_are_trusted_by_their_whole_text(tmp_path, monkeypatch):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "words.py").write_text(CODE)
    (tmp_path / "team" / "broken.py").write_text("class (")
    monkeypatch.setenv("LANGFLOW_COMPONENTS_PATH", f"{tmp_path}/none:{tmp_path}/nor, {tmp_path}")
    assert codes(built([node("Mine-1")], **OFF)) == []
    assert codes(built([node("Mine-1", code=CODE + " ")], **OFF)) == ["custom-code-forbidden"]
    assert codes(built([node("Mine-1")], **OFF, allow_components_paths_override=False)) == ["custom-code-forbidden"]
