"""With `lfx.upgrade.checker` as the oracle."""

import json
from functools import cache

import pytest
from lfx.upgrade.checker import build_registry_lookup, check_flow_compatibility

from flow_assembler.assembly import assemble
from tests.support.builder import CODE, codes, edge, field, flow, group, node, output
from tests.support.installed import component_index, shipped_edge, shipped_node, starter_flows
from tests.support.samples import outdated, part_of, substituting
from tests.support.shortcuts import built, structure

CODES = {"outdated_safe": "component-outdated", "outdated_breaking": "component-update-breaks"}
OFF = {"allow_custom_components": False}


@cache
def registry():
    return build_registry_lookup({"all": component_index()})


def assert_agrees(saved):
    found = assemble(saved, instantiate=False).diagnostics
    theirs = check_flow_compatibility(saved["data"], {}, registry=registry()).nodes
    ours = {each.vertex_id: each.code for each in found if each.code in CODES.values()}
    assert ours == {each.node_id: CODES[each.status] for each in theirs if each.status in CODES}
    return set(ours.values())


def each_field(change):
    return lambda part: [change(each) for name, each in part["template"].items() if name not in ("code", "_type")]


CHANGES = {
    "nothing": lambda part: None,
    "an output less": lambda part: part["outputs"] and part["outputs"].pop(),
    "an output more": lambda part: part["outputs"].append(output("extra")),
    "an output's type more": lambda part: [each["types"].append("Extra") for each in part["outputs"]],
    "an output's type less": lambda part: [each["types"].clear() for each in part["outputs"]],
    "another method": lambda part: [each.update(method="old") for each in part["outputs"]],
    "another label": lambda part: [each.update(display_name="Old") for each in part["outputs"]],
    "no word of loops": lambda part: [each.pop("allows_loop", None) for each in part["outputs"]],
    "tool mode": lambda part: part.update(outputs=[output("component_as_tool", ["Tool"], "to_toolkit")]),
    "no fields": lambda part: part.update(template={name: part["template"][name] for name in ("_type", "code")}),
    "a field more": lambda part: part["template"].update(extra=field()),
    "an input's type more": each_field(lambda each: each.update(input_types=[*each.get("input_types", []), "Extra"])),
    "an input's type less": each_field(lambda each: each.update(input_types=[])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_shipped_component_is_sorted_as_lfx_sorts_it(change):
    nodes = [outdated(f"Node-{number}", type) for number, type in enumerate(component_index())]
    for saved in nodes:
        CHANGES[change](part_of(saved))
    assert assert_agrees(flow([group("Box-g", nodes[::2]), *nodes[1::2]]))


def test_each_name_that_lfx_knows_a_component_by():
    assert assert_agrees(flow([node(f"Node-{number}", type=name) for number, name in enumerate([*registry(), "Mine"])]))


def test_the_starter_flows_are_sorted_as_lfx_sorts_them():
    for saved in starter_flows().values():
        assert_agrees(json.loads(saved))


def test_the_note_names_what_would_change():
    saved = outdated("Output-1", "ChatOutput")
    part_of(saved)["template"]["input_value"]["input_types"].append("Tool")
    part_of(saved)["outputs"][0]["name"] = "reply"
    (found,) = [each for each in structure([saved]).diagnostics if each.severity == "note"]
    assert "no output 'reply'; has a new output 'message'; no longer takes Tool at input 'input_value'" in found.message


def test_the_note_on_edited_code_says_that_an_update_discards_it():
    saved = outdated("Input-1", "ChatInput")
    part_of(saved)["edited"] = True
    assert "discards the edits" in structure([saved]).diagnostics[-1].hint


def test_a_legacy_component_is_noted_with_its_successor():
    (found,) = structure([shipped_node("Csv-1", "CSVtoData", csv_string="a")]).diagnostics
    assert (found.code, found.hint) == ("component-legacy", "Replace it with 'Read File'.")
    assert "component-legacy" not in codes(structure([node("Csv-1", type="CSVtoData")]))


@pytest.mark.parametrize("type", ["CustomComponent", "Custom Component"])
def test_an_authors_own_component_is_refused_and_not_replaced_by_the_blank_one(type):
    assert codes(built([node("Mine-1", type=type)], **OFF)) == ["custom-code-forbidden"]
    assert codes(built([shipped_node("Blank-1", "CustomComponent")], **OFF)) == []


@substituting
def test_installed_code_that_replaces_saved_code_is_compared_with_the_node():
    saved = shipped_node("Parser-1", "ParserComponent", code=CODE)
    part = part_of(saved)
    part["template"]["old_data"] = part["template"].pop("input_data")
    part["outputs"][0]["method"] = "old_method"
    source = node(
        "Up-1",
        code=component_index()["ChatInput"]["template"]["code"]["value"],
        outputs=[output(types=["Data"], method="message_response")],
    )
    outcome = built([source, saved], [shipped_edge(source, "out", saved, "old_data")], **OFF)
    assert sorted((each.code, each.field) for each in outcome.diagnostics if each.severity == "warning") == [
        ("input-not-in-code", "old_data"),
        ("replaced-code-misfits", "input_data"),
        ("stale-output", "parsed_text"),
    ]


def test_a_component_of_a_bundle_that_is_not_installed_names_the_package():
    (_, found) = structure([node("Search-1", type="DuckDuckGoSearchComponent")]).diagnostics
    assert (found.code, "'lfx-duckduckgo'" in found.hint) == ("component-not-installed", True)


def test_an_update_that_would_lose_an_edge_is_not_said_to_fit():
    saved = outdated("Output-1", "ChatOutput")
    part_of(saved)["template"]["input_value"] |= {"type": "str", "input_types": ["Message"]}
    (found,) = structure([node("Up-1"), saved], [edge("Up-1", "Output-1", "input_value")]).diagnostics
    assert (found.code, "would lose the edge" in found.message) == ("component-update-breaks", True)
