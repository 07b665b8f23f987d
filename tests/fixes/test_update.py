"""Updating Langflow's own components, with real children and dry runs."""

import json

import pytest

from tests.dry_run.flows import CHOSEN, row
from tests.fixes.flows import (
    KEY,
    agent_chat,
    answers,
    broken_by_upgrade,
    fields_of,
    installed_code,
    node_of,
    outdated,
    prompt_chat,
    texts,
    verdicts,
    with_code,
)
from tests.harness.model_server import MODEL
from tests.support.builder import as_the_editor_saves, edge, field, flow, group, output, proxied
from tests.support.chats import chat_input, chat_output
from tests.support.installed import shipped_edge, shipped_node
from tests.support.samples import part_of


def test_a_component_that_no_longer_loads_is_updated_and_keeps_what_its_author_set(fix):
    saved = prompt_chat()
    node_of(saved, "Prompt-1")["position"] = {"x": 12, "y": 34}
    part_of(node_of(saved, "Prompt-1")).update(display_name="Letter", frozen=True)
    found, fixed = fix(saved)
    assert (verdicts(found), found.proof) == ((False, True), "dry-run")
    assert "Letter: is updated to the installed component" in texts(found.changes)
    new = node_of(fixed, "Prompt-1")
    assert (new["position"], part_of(new)["display_name"], part_of(new)["frozen"]) == (
        {"x": 12, "y": 34},
        "Letter",
        True,
    )
    assert fields_of(fixed, "Prompt-1")["code"]["value"] == installed_code("Prompt Template")
    assert answers(fixed, "Ada") == ["Dear Ada"]


def test_a_flow_that_works_is_updated_only_if_all_are_asked_for(fix):
    saved = prompt_chat(outdated("Prompt-1", "Prompt Template", template="Dear {name}"))
    assert fix(saved)[1] is None
    found, fixed = fix(saved, everything=True)
    assert (verdicts(found), found.after.diagnostics, answers(fixed)) == ((True, True), [], ["Dear hello"])


def test_edited_code_is_never_replaced(fix):
    saved = prompt_chat()
    part_of(node_of(saved, "Prompt-1"))["edited"] = True
    part_of(node_of(saved, "Prompt-1"))["metadata"]["module"] = "custom_components.prompt_template"
    found, fixed = fix(saved, reviewed=True)
    assert fixed is None or "gone_since" in fields_of(fixed, "Prompt-1")["code"]["value"]
    assert "The editor marks its code as edited, and an update would discard the edits." in [
        e.reason for e in found.left_to_do
    ]


def test_a_dismissed_update_is_no_edit_although_the_editor_marks_it_so(fix):
    saved = prompt_chat()
    part_of(node_of(saved, "Prompt-1"))["edited"] = True
    found, _ = fix(saved)
    assert (verdicts(found), "Use Fix" in found.before.diagnostics[0].hint) == ((False, True), True)


def test_code_that_was_edited_in_the_file_is_replaced_only_after_a_review(fix):
    saved = prompt_chat(broken_by_upgrade("Prompt-1", "Prompt Template", template="Dear {name}"))
    part_of(node_of(saved, "Prompt-1"))["metadata"]["code_hash"] = "0123456789ab"
    found, _ = fix(saved)
    assert (verdicts(found), "edited in the file" in found.to_review[0].reason) == ((False, False), True)
    assert verdicts(fix(saved, reviewed=True)[0]) == (False, True)


def test_an_old_provider_and_model_go_into_the_picker_with_their_key(fix):
    found, fixed = fix(agent_chat(mood=field("a text that may be secret"), tries=field(3, "int")))
    fields = fields_of(fixed, "Agent-1")
    assert verdicts(found) == (False, True)
    assert [(each["provider"], each["name"]) for each in fields["model"]["value"]] == [("OpenAI", MODEL)]
    assert (fields["api_key"]["value"], fields["system_prompt"]["value"]) == (KEY, "Answer in rhymes.")
    assert f"Poet: the model {MODEL} is now chosen in Language Model" in texts(found.changes)
    assert "Poet: no longer has mood, tries (3)" in texts(found.changes)
    assert KEY not in found.model_dump_json(exclude={"flow"})


def test_a_binding_to_a_variable_is_kept(fix):
    _, fixed = fix(agent_chat(api_key=field("TEAM_KEY", password=True, load_from_db=True)))
    key = fields_of(fixed, "Agent-1")["api_key"]
    assert (key["value"], key["load_from_db"]) == ("TEAM_KEY", True)


def test_a_key_is_never_pointed_at_another_address(fix):
    """It stays with its address, or else the update is left to do."""
    found, fixed = fix(agent_chat(openai_api_base=field("http://127.0.0.2:9/v1")), reviewed=True)
    holders = [json.dumps(each) for each in (fixed or agent_chat())["data"]["nodes"] if KEY in json.dumps(each)]
    if found.after.runnable:
        assert ["127.0.0.2:9" in each for each in holders] == [True]
    else:
        assert "The model picker cannot hold its model" in found.left_to_do[-1].reason


def test_an_edge_that_the_new_component_has_no_input_for_stops_its_update(fix):
    saved = agent_chat(whisper=field(input_types=["Message"]))
    saved["data"]["edges"].append(edge("ChatInput-1", "Agent-1", "whisper", out="message"))
    found, _ = fix(saved)
    assert verdicts(found) == (False, False)
    assert found.left_to_do[-1].reason == "The installed component has no input for the edge into whisper."


def test_an_edge_follows_a_renamed_output(fix):
    old = broken_by_upgrade("Prompt-1", "Prompt Template", template="Hi")
    part_of(old)["outputs"] = [output("text", method="build_prompt")]
    found, fixed = fix(flow([old, end := chat_output()], [shipped_edge(old, "text", end, "input_value")]))
    assert "Prompt Template: the edge from text now comes from Prompt" in texts(found.changes)
    (drawn,) = fixed["data"]["edges"]
    assert json.loads(drawn["sourceHandle"].replace("œ", '"')) == drawn["data"]["sourceHandle"]
    assert drawn["data"]["sourceHandle"]["name"] == "prompt"


def test_a_member_of_a_group_is_updated_and_the_groups_value_and_edges_still_reach_it(fix):
    member = as_the_editor_saves(node_of(prompt_chat(), "Prompt-1"))
    part_of(member)["outputs"] = [output("text", method="build_prompt")]
    fields = {"t": proxied("Prompt-1", "template", "Grouped {name}", type="prompt"), "n": proxied("Prompt-1", "name")}
    box = group("Box-g", [member], fields=fields, outputs={"Prompt-1_text": ("Prompt-1", "text")})
    edges = [
        edge("ChatInput-1", "Box-g", "n", out="message", proxy=("Prompt-1", "name")),
        edge("Box-g", "ChatOutput-1", "input_value", out="Prompt-1_text"),
    ]
    found, fixed = fix(flow([chat_input(), box, chat_output()], edges))
    assert (verdicts(found), answers(fixed, "Ada")) == ((False, True), ["Grouped Ada"])
    assert part_of(node_of(fixed, "Box-g"))["outputs"][0]["proxy"]["name"] == "prompt"


def test_a_tool_keeps_its_mode_and_its_actions_settings(fix):
    tool = broken_by_upgrade("Calculator-1", "CalculatorComponent")
    action = {"name": "sums", "description": "Adds up.", "tags": ["evaluate_expression"], "status": True}
    part_of(tool).update(tool_mode=True, outputs=[output("component_as_tool", ["Tool"], "to_toolkit")])
    part_of(tool)["template"]["tools_metadata"] = field([action], "tools")
    agent = shipped_node("Agent-1", "Agent", model=CHOSEN)
    saved = row(("input_value", agent, "response"))
    saved["data"]["nodes"].append(tool)
    saved["data"]["edges"].append(shipped_edge(tool, "component_as_tool", agent, "tools"))
    found, fixed = fix(saved)
    (kept,) = fields_of(fixed, "Calculator-1")["tools_metadata"]["value"]
    assert (verdicts(found), {key: kept[key] for key in action}) == ((False, True), action)
    assert [each["name"] for each in part_of(node_of(fixed, "Calculator-1"))["outputs"]] == ["component_as_tool"]


def test_a_legacy_component_becomes_its_successor(fix):
    legacy = shipped_node("Parse-1", "ParseDataFrame", template="<{text}>")
    saved = row(("data_inputs", shipped_node("Split-1", "SplitText"), "dataframe"), ("df", legacy, "text"))
    found, fixed = fix(saved, everything=True)
    assert node_of(fixed, "Parse-1")["data"]["type"] == "ParserComponent"
    assert (answers(fixed), found.to_review) == (answers(saved), [])


def shouting_prompt():
    """An old Prompt Template that did something which the installed one does not."""
    code = installed_code("Prompt Template")
    code += "\n    async def build_prompt(self) -> Message:\n        return Message(text=self.template.upper())\n"
    return with_code("Prompt-1", "Prompt Template", code, template="be brief")


@pytest.mark.parametrize("reviewed", [False, True])
def test_an_update_that_would_send_the_model_another_prompt_waits_for_a_review_and_the_rest_is_kept(fix, reviewed):
    model, prompt = outdated("Model-1", "LanguageModelComponent", model=CHOSEN), shouting_prompt()
    saved = row(("input_value", model, "text_output"))
    saved["data"]["nodes"].append(prompt)
    saved["data"]["edges"].append(shipped_edge(prompt, "prompt", model, "system_message"))
    found, _ = fix(saved, everything=True, reviewed=reviewed)
    updated = {each.vertex_id for each in found.changes if each.rule == "update"}
    assert updated == ({"Model-1", "Prompt-1"} if reviewed else {"Model-1"})
    (doubted,) = (each for each in [*found.changes, *found.to_review] if each.reason)
    assert (doubted.vertex_id, doubted.reason) == ("Prompt-1", "The model would be sent other prompts.")
