"""The badge in Langflow's real editor, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from flow_assembler.langflow.editor.injection import ScriptInjector
from tests.fixes.flows import installed_code
from tests.harness.browser import logged_in
from tests.harness.langflow import RELEASE
from tests.harness.processes import eventually
from tests.langflow.judged import unique
from tests.langflow.test_page import HOSTILE
from tests.support.installed import starter_flows

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def page(langflow, owner):
    with logged_in(langflow, owner.name) as page:
        yield page


def template():
    saved = json.loads(starter_flows()["Basic Prompting"])
    return {"name": unique("Template"), "data": saved["data"]}


def node_starting(saved, start):
    return next(each for each in saved["data"]["nodes"] if each["id"].startswith(start))


def badge(page):
    return page.locator("#flow-assembler .badge")


def test_an_author_mends_a_template_breaks_it_is_told_and_uses_fix_and_undo(page, owner, receiver):
    prompt = node_starting(saved := template(), "Prompt")
    prompt["data"]["node"]["outputs"][0]["method"] = "renamed_since"
    flow_id = owner.create(saved)
    assert "choose a model" in str(owner.verdict(flow_id)["diagnostics"])
    page.goto(f"/flow/{flow_id}")
    expect(badge(page)).to_contain_text("Will fail")
    badge(page).press("Enter")
    expect(page.locator("#flow-assembler .panel")).to_contain_text("open its code and click Check & Save")
    marked = page.locator(f'.react-flow__node[data-id="{prompt["id"]}"]')
    expect(marked).to_have_css("outline-style", "solid")
    badge(page).press("Escape")

    page.get_by_test_id("model_model").click()
    page.get_by_role("option").nth(1).click()
    marked.get_by_test_id(f"title-{prompt['data']['node']['display_name']}").click()
    page.get_by_test_id("code-button-modal").last.click()
    page.get_by_role("button", name="Check & Save").click()
    # The editor of 1.11 drops the Prompt's edge on the way, and then no run comes to the Prompt.
    fine, edges = ("Fine so far", 2) if RELEASE == (1, 11) else ("Fine", 3)
    expect(badge(page)).to_have_text(fine)
    expect(marked).to_have_css("outline-style", "none")

    page.wait_for_timeout(1500)
    page.goto("/flows")
    mended = owner.call("GET", f"flows/{flow_id}")
    component = node_starting(mended, "ChatOutput")["data"]["node"]
    component["template"]["code"]["value"] = "from lfx.gone_since import Thing\n" + installed_code("ChatOutput")
    component |= {"metadata": {}, "display_name": HOSTILE}
    owner.save(flow_id, mended)
    (alert,) = eventually(lambda: receiver.about(saved["name"]))
    assert alert["type"] == "failure"
    page.reload()
    expect(page.locator("#flow-assembler-link a")).to_have_text("1 flow cannot run")

    page.goto(f"/flow/{flow_id}")
    badge(page).click()
    expect(page.locator("#flow-assembler .component")).to_have_text(HOSTILE)
    with page.context.new_page() as other:
        other.goto(page.get_by_role("link", name="Details").get_attribute("href"))
        expect(other.locator(".history")).to_contain_text("its code was changed")
        other.get_by_role("link", name="Fix…").click()
        other.get_by_role("button", name="Make these changes").click()
        other.get_by_role("button", name="Undo").wait_for()
        # The open editor holds the broken flow, and would save it again.
        expect(page.locator("#flow-assembler .panel")).to_contain_text("changed by Fix or Undo")
        expect(badge(page)).to_have_text(fine)
        assert page.locator(".react-flow__edge").count() == edges
        assert page.get_by_test_id("update-button").count() == 0
        page.wait_for_timeout(4000)  # Before 1.13, the editor saves what it has loaded.
        other.get_by_role("button", name="Undo").click()
        expect(other.locator("h1 .badge")).to_have_text("Broken")
    expect(badge(page)).to_contain_text("Broken")


@pytest.mark.long
def test_an_editor_that_saves_as_a_fix_is_made_says_so(page, owner):
    page.goto(f"/flow/{owner.create(template())}")
    badge(page).wait_for()
    page.wait_for_timeout(6000)  # Before 1.13, the editor saves what it has loaded.
    saves = []
    page.on("response", lambda response: saves.extend([1] * (response.request.method == "PATCH")))

    def fixed_meanwhile(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"last_fix": "made elsewhere"} if saves else answer)

    page.route("**/editor", fixed_meanwhile)
    page.get_by_test_id("model_model").click()
    page.get_by_role("option").nth(1).click()
    expect(page.locator("#flow-assembler .panel")).to_contain_text("may have overwritten that change")
    page.unroute_all(behavior="wait")


@pytest.mark.long
def test_choosing_a_finding_shows_its_component(page, owner):
    model = node_starting(saved := template(), "LanguageModel")
    page.goto(f"/flow/{owner.create(saved)}")
    badge(page).click()
    node = page.locator(f'.react-flow__node[data-id="{model["id"]}"]')
    page.mouse.move(900, 690)
    page.mouse.down()
    page.mouse.move(100, 60, steps=3)
    page.mouse.up()
    expect(node).not_to_be_in_viewport(ratio=0.99)
    page.locator("#flow-assembler .component").click()
    expect(node).to_be_in_viewport(ratio=0.99)

    page.get_by_test_id("title-Language Model").click()
    page.get_by_test_id("code-button-modal").last.click(trial=True)


@pytest.mark.long
def test_it_asks_nothing_while_its_tab_is_hidden_and_goes_when_it_gets_no_answer(page, owner):
    page.goto(f"/flow/{owner.create(template())}")
    badge(page).wait_for()
    asked = []
    hide = """value => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    page.wait_for_timeout(500)
    page.route("**/editor", lambda route: (asked.append(route.request.url), route.fulfill(status=503)))
    page.wait_for_timeout(1500)
    assert asked == []
    page.evaluate(hide, False)
    expect(badge(page)).to_have_count(0)
    expect(page.get_by_test_id("title-Chat Input")).to_be_visible()
    page.unroute("**/editor")


@pytest.mark.parametrize(
    ("text", "has_script"),
    [('<head><base href="/behind/a/proxy/"></head><div id="root">', True), ("<head></head>Another editor", False)],
)
def test_the_script_is_added_only_to_an_editor_that_we_know_and_under_its_root_path(text, has_script):
    from starlette.responses import HTMLResponse
    from starlette.testclient import TestClient

    page = TestClient(ScriptInjector(HTMLResponse(text))).get("/", headers={"accept": "text/html"}).text
    assert page.replace('<script async src="./api/v1/flow-assembler/editor.js"></script>', "") == text
    assert (page != text) == has_script
