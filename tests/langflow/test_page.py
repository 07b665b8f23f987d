"""The verdict's route and the pages, under Langflow's login."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness.browser import log_in, logged_in, new_page
from tests.harness.langflow import Langflow
from tests.support.builder import FIRST_FREE_LINE, chain, edge, field, flow, group, node, running

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}"
SECRET = "hunter2-hunter2"
HOME = "/api/v1/flow-assembler/"


@pytest.fixture(scope="module")
def reader(langflow):
    return langflow.add_user()


@pytest.fixture(scope="module")
def flows(reader):
    code = running(f"key = {SECRET!r}\nsize = int({HOSTILE!r})")
    faulty = node("Faulty-a", code=code, fields={"key": field(SECRET, password=True)}, display_name=HOSTILE)
    saved = {
        "broken": flow([node("Start-a"), faulty], [edge("Start-a", "Faulty-a")], name=f"Broken {HOSTILE}"),
        "warned": flow(
            [node("Step-a", fields={"text": field(required=True, display_name="Your text")})], name="Warned"
        ),
        "doomed": chain(1, code=running("def join(self) -> Message:\n    return Mesage()")) | {"name": "Doomed"},
        "fine": chain(3) | {"name": "Fine " + "long" * 40},
    }
    ids = {name: reader.create(each) for name, each in saved.items()}
    for flow_id in ids.values():
        reader.verdict(flow_id)
    return ids


def test_the_verdict_is_json_with_the_diagnostics(reader, flows):
    verdict = reader.call("GET", f"flow-assembler/flows/{flows['broken']}")
    assert [verdict[key] for key in ("status", "runnable", "current", "pending")] == ["rejected", False, True, False]
    found = verdict["diagnostics"][0]
    assert (found["code"], found["vertex_id"], found["line"]) == ("component-error", "Faulty-a", FIRST_FREE_LINE + 1)


def test_the_page_shows_what_will_go_wrong_in_a_run(reader, flows):
    page = reader.http.get(f"flow-assembler/flows/{flows['doomed']}/page").text
    assert "Warning: a run will fail" in page
    assert f'<span class="faulty"><i>{FIRST_FREE_LINE + 1}</i>        return Mesage()</span>' in page


@pytest.mark.parametrize("page", ["", "/page"])
def test_only_the_owner_and_a_superuser_may_read_it(page, langflow, reader, author, admin, flows):
    path = f"flow-assembler/flows/{flows['broken']}{page}"
    assert [user.http.get(path).status_code for user in (reader, admin, author)] == [200, 200, 404]
    assert author.http.get(path).text == author.http.get(f"flow-assembler/flows/{uuid.uuid4()}{page}").text
    assert httpx.get(f"{langflow.url}/api/v1/{path}", trust_env=False).status_code in (401, 403)


def test_more_requests_at_once_than_langflow_has_connections_are_answered(reader, flows):
    with ThreadPoolExecutor(80) as threads:
        answers = threads.map(reader.http.get, [f"flow-assembler/flows/{flows['fine']}"] * 80)
        assert {answer.status_code for answer in answers} == {200}


def test_only_a_superuser_can_list_other_users_flows(langflow, reader, author, admin, flows):
    def is_listed(user, **query):
        return flows["warned"] in user.http.get("flow-assembler/", params=query).raise_for_status().text

    assert (is_listed(admin), is_listed(admin, everyone=True, q=reader.name)) == (False, True)
    assert not is_listed(author, everyone=True)
    assert "Log in to Langflow" in httpx.get(langflow.url + HOME, trust_env=False).text


@pytest.mark.parametrize(
    "data",
    [
        {"nodes": [7, {"id": "a"}, {"id": "b", "data": {"node": []}}], "edges": [None, {"source": "a", "target": "b"}]},
        flow([node("A-a"), node("B-a")], [edge("A-a", "B-a"), edge("B-a", "A-a"), edge("A-a", "A-a")])["data"],
        flow([group("Group-a", [node("A-a", code="1 +")])])["data"],
        chain(70)["data"],
    ],
)
def test_any_canvas_has_a_page(data, author):
    flow_id = author.create({"name": uuid.uuid4().hex, "data": data})
    verdict = author.verdict(flow_id)
    page = author.http.get(f"flow-assembler/flows/{flow_id}/page").raise_for_status().text
    assert page.count('<li id="fault-') == len(verdict["diagnostics"])
    author.call("DELETE", f"flows/{flow_id}")


def test_an_author_finds_a_fault_in_a_browser(langflow, reader, flows):
    with logged_in(langflow, reader.name) as page:
        page.goto(HOME)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        assert page.locator(".flows .badge").all_inner_texts() == ["Broken", "Will fail", "Warnings", "Fine"]

        page.get_by_label("Filter").fill("required-input")
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url("**/?q=required-input")
        page.locator(".flows a").click()
        page.wait_for_url("**/page")
        assert "Your text" in page.locator(".faults dl").first.inner_text()

        page.goto(HOME)
        page.get_by_role("link", name=f"Broken {HOSTILE}").click()
        page.wait_for_url("**/page")
        assert HOSTILE in page.locator(".message").first.inner_text()
        assert page.locator("pre .faulty").inner_text() == f"{FIRST_FREE_LINE + 1}    size = int({HOSTILE!r})"
        assert (page.locator("img").count(), SECRET in page.content()) == (0, False)
        assert page.locator("svg:visible .box").count() == 2
        assert page.locator("svg:visible .box.error title").all_text_contents() == [HOSTILE]
        assert page.get_by_role("link", name="Open in the editor").get_attribute("href") == f"/flow/{flows['broken']}"

        background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
        assert min(page.evaluate(background)) > 200
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 360, "height": 700})
        for url in (page.url, HOME):
            page.goto(url)
            assert max(page.evaluate(background)) < 50
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(url.startswith(langflow.url + HOME) for url in requested)


def page_of(user, saved):
    flow_id = user.create(saved | {"name": uuid.uuid4().hex})
    user.verdict(flow_id)
    return f"{HOME}flows/{flow_id}/page"


def test_a_blank_canvas_is_empty(owner):
    flow_id = owner.create(flow([], name="Blank"))
    assert owner.call("GET", f"flow-assembler/flows/{flow_id}")["condition"] == "empty"


@pytest.mark.parametrize("path", ["", "/?page=abc&show=nonsense", "/flows", "/flows/12ab", "/flows/{}", "/flows/{}/pa"])
def test_a_link_that_is_cut_short_or_mistyped_gives_a_page(reader, flows, path):
    url = "flow-assembler" + path.format(flows["fine"])
    answer = reader.http.get(url, headers={"accept": "text/html"}, follow_redirects=True)
    assert ("text/html" in answer.headers["content-type"], "<h1>" in answer.text) == (True, True)


def test_a_superuser_gets_no_button_to_an_editor_that_would_be_blank(admin, flows):
    assert "Open in the editor" not in admin.http.get(f"flow-assembler/flows/{flows['fine']}/page").text


def test_a_filter_that_is_on_is_shown(reader, flows):
    page = reader.http.get("flow-assembler/", params={"show": "fine", "q": "Doomed"}).text
    assert 'aria-current="true">Fine 0<' in page


def test_a_variables_name_is_not_masked_in_a_line_of_code(owner):
    key = field("TEAM_API_KEY", password=True, load_from_db=True)
    saved = flow([node("A-1", code=running("int('TEAM_API_KEY')"), fields={"key": key})])
    assert "int(&#39;TEAM_API_KEY&#39;)" in owner.http.get(page_of(owner, saved).removeprefix("/api/v1/")).text


@pytest.mark.long
def test_the_page_is_readable_and_follows(langflow, owner):
    named = [node(f"Step-{number}", display_name="請求書の内容を要約して担当者に送信する" * 2) for number in range(2)]
    large = chain(200)
    large["data"]["edges"].append(edge("Step-150", "Gone-1"))
    urls = [page_of(owner, each) for each in (flow(named, [edge("Step-0", "Step-1")]), large)]
    with new_page(langflow) as page:
        page.goto(urls[0])
        page.get_by_role("link", name="Log in to Langflow").click()
        log_in(page, owner.name)
        page.wait_for_url(f"**{urls[0]}")
        for box in page.locator("svg:visible .box").all():
            outer, inner = (box.locator(each).last.bounding_box() for each in ("rect", "foreignObject div"))
            assert outer["x"] <= inner["x"] + 1 <= inner["x"] + inner["width"] <= outer["x"] + outer["width"] + 1
        time = page.locator("time").first
        in_tokyo = datetime.fromisoformat(time.get_attribute("datetime")) + timedelta(hours=9)
        assert f"{in_tokyo:%-I:%M}" in time.inner_text()

        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(urls[1])
        marked = page.locator("svg:visible .box.error")
        assert (marked.count(), page.locator("svg:visible .box").count() < 20) == (1, True)
        assert "left out" in page.locator("figcaption").inner_text()
        box = marked.locator("bdi").bounding_box()
        assert (box["height"] >= 12, 0 <= box["x"] < box["x"] + box["width"] <= 360) == (True, True)

        owner.save(urls[1].split("/")[-2], chain())
        expect(page.locator("h1 .badge")).to_have_text("Fine", timeout=60_000)


@pytest.mark.long
def test_with_auto_login_the_page_needs_no_login_and_one_setting_takes_the_badge_away(langflow_redis, tmp_path):
    variables = {"LANGFLOW_AUTO_LOGIN": "true"}
    with Langflow(
        tmp_path, langflow_redis.url, variables=variables, frontend=True, plugin_editor=False, prefix="own"
    ) as server:
        assert "editor.js" not in httpx.get(server.url, headers={"accept": "text/html"}, trust_env=False).text
        with new_page(server) as page:
            page.goto("/api/v1/flow-assembler")
            expect(page.locator("h1")).to_have_text("Your flows", timeout=60_000)
    langflow_redis.redis.delete(*langflow_redis.redis.keys("own:*"), "own:")


def test_under_a_root_path_each_link_keeps_it(langflow, reader, flows):
    settings = "from lfx.services.deps import get_settings_service as service\n"
    with langflow.patched(f"{settings}patch(service().settings, 'root_path', '/behind')"):
        page = reader.http.get(
            f"flow-assembler/flows/{flows['broken']}/page", headers={"x-forwarded-prefix": "/behind"}
        )
    links = re.findall(r'(?:href|src|action)="(/[^"]*)', page.text)
    assert links
    assert [link for link in links if not link.startswith("/behind/")] == []
