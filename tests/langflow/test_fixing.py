"""Fix and Undo through the plugin's routes, with `/run` as the judge."""

import uuid

import pytest

from tests.fixes.flows import KEY, agent_chat, installed_code, node_of, outdated, prompt_chat
from tests.harness.browser import logged_in
from tests.harness.processes import eventually
from tests.support.builder import chain

HOME = "/api/v1/flow-assembler/"


def create(user, saved):
    return user.create({"name": uuid.uuid4().hex, "data": saved["data"]})


def preview(user, flow_id):
    return eventually(lambda: (found := user.call("GET", f"flow-assembler/flows/{flow_id}/fix"))["ready"] and found)


def apply(user, flow_id, shown, **headers):
    return user.http.post(f"flow-assembler/flows/{flow_id}/fix", params={"digest": shown["digest"]}, headers=headers)


def canvas(user, flow_id):
    return user.call("GET", f"flows/{flow_id}")["data"]


def versions(user, flow_id):
    return user.call("GET", f"flows/{flow_id}/versions/")["entries"]


@pytest.fixture
def broken(owner):
    """A flow's id, its preview, and its canvas."""
    flow_id = create(owner, prompt_chat())
    return flow_id, preview(owner, flow_id), canvas(owner, flow_id)


def test_a_fix_is_shown_then_made_and_then_undone(owner):
    flow_id = create(owner, agent_chat())
    before, shown = canvas(owner, flow_id), preview(owner, flow_id)
    assert (owner.run(flow_id).status_code, canvas(owner, flow_id), versions(owner, flow_id)) == (500, before, [])
    page = owner.http.get(f"flow-assembler/flows/{flow_id}/fix", headers={"accept": "text/html"}).text
    assert ("is now chosen in Language Model" in page, KEY in page + str(shown)) == (True, False)

    assert apply(owner, flow_id, shown).status_code == 204
    assert "You said: Hello" in owner.run(flow_id, {"input_value": "Hello"}).text
    assert (owner.verdict(flow_id)["runnable"], len(versions(owner, flow_id))) == (True, 1)

    owner.call("POST", f"flow-assembler/flows/{flow_id}/undo")
    assert (canvas(owner, flow_id), owner.verdict(flow_id)["runnable"]) == (before, False)
    assert owner.http.post(f"flow-assembler/flows/{flow_id}/undo").status_code == 409


def test_code_that_was_edited_through_the_editors_route_is_kept(owner):
    saved = prompt_chat(outdated("Prompt-1", "Prompt Template", template="Dear {name}"))
    data = node_of(saved, "Prompt-1")["data"]
    edit = {"code": installed_code("Prompt Template") + "# Mine.\n", "frontend_node": data["node"]}
    data["node"] = owner.call("POST", "custom_component", edit)["data"]
    left = preview(owner, create(owner, saved))["fix"]["left_to_do"]
    assert [each["vertex_id"] for each in left if "discard the edits" in each["reason"]] == ["Prompt-1"]


def test_undo_keeps_later_edits_as_a_version(owner, broken):
    flow_id, shown, before = broken
    apply(owner, flow_id, shown).raise_for_status()
    owner.save(flow_id, chain())
    owner.call("POST", f"flow-assembler/flows/{flow_id}/undo")
    (kept,) = versions(owner, flow_id)
    nodes = owner.call("GET", f"flows/{flow_id}/versions/{kept['id']}")["data"]["nodes"]
    assert (canvas(owner, flow_id), [each["id"] for each in nodes]) == (before, ["Step-0", "Step-1"])


def test_it_is_refused_if_the_flow_has_changed_since_the_preview(owner, broken):
    flow_id, shown, _ = broken
    edited = owner.save(flow_id, chain())["data"]
    refusal = apply(owner, flow_id, shown)
    assert (refusal.status_code, "has changed since" in refusal.text) == (409, True)
    assert (canvas(owner, flow_id), versions(owner, flow_id)) == (edited, [])


def test_another_site_and_another_user_are_refused_and_a_superuser_is_not(owner, author, admin, broken):
    flow_id, shown, before = broken
    for headers in ({"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}, {"origin": "http://elsewhere"}):
        assert apply(owner, flow_id, shown, **headers).status_code == 403
    assert apply(author, flow_id, shown).status_code == 404
    assert author.http.get(f"flow-assembler/flows/{flow_id}/fix").status_code == 404
    assert canvas(owner, flow_id) == before
    assert (apply(admin, flow_id, shown).status_code, owner.run(flow_id).status_code) == (204, 200)


def test_no_version_of_the_users_is_pushed_out(langflow, owner, broken):
    flow_id, shown, before = broken
    own = owner.call("POST", f"flows/{flow_id}/versions/", {"description": "Mine"})["id"]
    settings = "from lfx.services.deps import get_settings_service as service\n"
    with langflow.patched(f"{settings}patch(service().settings, 'max_flow_version_entries_per_flow', 1)"):
        refusal = apply(owner, flow_id, shown)
    assert (refusal.status_code, "would push out the oldest" in refusal.text) == (409, True)
    assert (canvas(owner, flow_id), [each["id"] for each in versions(owner, flow_id)]) == (before, [own])


def test_what_langflows_own_save_refuses_leaves_the_flow_as_it_was(owner):
    flow_id = create(owner, prompt_chat())
    before = owner.call("PATCH", f"flows/{flow_id}", {"locked": True})["data"]
    refusal = apply(owner, flow_id, preview(owner, flow_id))
    assert (refusal.status_code, canvas(owner, flow_id), versions(owner, flow_id)) == (409, before, [])
    owner.call("PATCH", f"flows/{flow_id}", {"locked": False})


@pytest.mark.long
def test_a_user_fixes_all_their_flows_after_one_preview(langflow):
    user = langflow.add_user()
    ids = [create(user, each) for each in (prompt_chat(), agent_chat(), prompt_chat(), chain())]
    verdicts = [user.verdict(each) for each in ids]
    with logged_in(langflow, user.name) as page:
        page.goto(HOME)
        page.get_by_role("link", name="Fix all…").click()
        button = page.get_by_role("button", name="Fix 3 flows")
        button.wait_for()
        assert [user.verdict(each) for each in ids] == verdicts
        user.save(ids[2], chain(3))
        button.click()
        page.get_by_text("Done.").wait_for()
        assert page.locator("#report").inner_text().startswith("Fixed 2 of 3. 1 not.")
    assert [len(versions(user, each)) for each in ids] == [1, 1, 0, 0]
    assert [user.run(each).status_code for each in ids[:2]] == [200, 200]
    user.call("DELETE", "flows/", ids)
