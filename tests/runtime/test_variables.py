"""Global variables, the session and the flow's name in a restored graph's run."""

import asyncio
import copy

import pytest
from lfx.services.variable.request_scope import is_env_fallback_disabled

from flow_assembler import ArgumentError, restore
from flow_assembler.runtime.releases import ignores_request_variable
from tests.support.builder import CODE, field, flow, node
from tests.support.chats import USER, cached, chat_chain, chat_loop, ending_in_chat, run
from tests.support.installed import shipped_edge, shipped_node


def saying(expression, **fields):
    """A graph whose chat output is the `repr` of an expression in a component."""
    code = CODE + f"\n    def join(self) -> Message:\n        return Message(text=repr({expression}))\n"
    code = "from lfx.base.models.unified_models import get_api_key_for_provider\n" + code
    return cached(ending_in_chat([node("Say-1", code=code, fields=fields)], [], "Say-1"))


def bound_to(name):
    return saying("self.key", key=field(name, load_from_db=True))


def said(live):
    return run(live)["ChatOutput-1"]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("MY_KEY", "OPENAI_API_KEY", "FLOW_ASSEMBLER_LANGFLOW_API_KEY"):
        monkeypatch.setenv(name, "from-env")


def sources_of(name):
    """Arguments of `restore`, and the value that the variable of this name then has."""
    cases = [
        ({}, None),
        ({"variables": {}}, None),
        ({"variables": {"OTHER": "x"}}, None),
        ({"variables": {name: "given"}}, "given"),
        ({"read_environment": True}, "from-env"),
        ({"read_environment": True, "variables": {"OTHER": "x"}}, "from-env"),
        ({"read_environment": True, "variables": {name: "given"}}, "given"),
    ]
    return pytest.mark.parametrize(("options", "expected"), cases)


@sources_of("MY_KEY")
def test_the_environment_is_read_only_when_asked_for(options, expected):
    live = restore(bound_to("MY_KEY"), **options)
    assert said(copy.deepcopy(live)) == said(live) == repr(expected)


@pytest.mark.parametrize("user_id", [USER, "default", None])
@sources_of("OPENAI_API_KEY")
def test_a_model_provider_gets_its_key_in_the_same_way_whoever_the_user_is(user_id, options, expected):
    graph = saying("get_api_key_for_provider(self.user_id, 'OpenAI')")
    assert said(restore(graph, **options, user_id=user_id)) == repr(expected)
    assert not is_env_fallback_disabled()


@sources_of("MY_KEY")
def test_a_tables_cells_get_their_variables(options, expected):
    rows = field([{"key": "MY_KEY"}], "table", table_schema=[{"name": "key", "load_from_db": True}])
    # To lfx, a cell that names no variable is a literal.
    assert said(restore(saying("self.rows", rows=rows), **options)) == repr([{"key": expected or "MY_KEY"}])


def test_a_replaced_context_does_not_open_the_environment():
    live = restore(bound_to("MY_KEY"))
    live.context = {"mine": 1}
    assert said(live) == "None"


@pytest.mark.parametrize("read_environment", [False, True])
def test_a_loops_body_reads_the_environment_only_when_asked_for(read_environment):
    saved = chat_loop()
    (body,) = (each for each in saved["data"]["nodes"] if each["id"] == "Body-1")
    template = body["data"]["node"]["template"]
    template["key"] = field("MY_KEY", load_from_db=True)
    template["code"]["value"] += "\n    def _pre_run_setup(self):\n        self.pattern = repr(self.key)\n"
    text = run(restore(cached(saved), read_environment=read_environment), "a")["ChatOutput-1"]
    assert text == repr("from-env" if read_environment else None)


def test_our_own_variables_are_never_read():
    name = "FLOW_ASSEMBLER_LANGFLOW_API_KEY"
    tweaks = {"Say-1": {"key": {"value": name, "load_from_db": True}}}
    assert said(restore(bound_to(name), read_environment=True)) == "None"
    assert said(restore(bound_to("MY_KEY"), tweaks=tweaks, read_environment=True)) == "None"
    assert said(restore(saying(f"get_api_key_for_provider(None, 'OpenAI', {name!r})"), read_environment=True)) == "None"


def test_an_override_or_a_tweak_of_a_bound_field_is_a_literal():
    graph = bound_to("OPENAI_API_KEY")
    assert said(restore(graph.with_params("Say-1", {"key": "MY_KEY"}).graph)) == "'MY_KEY'"
    assert said(restore(graph, tweaks={"key": "MY_KEY"})) == "'MY_KEY'"


def test_variables_hold_in_a_loops_body_and_in_a_copy():
    saved = chat_loop()
    (body,) = (each for each in saved["data"]["nodes"] if each["id"] == "Body-1")
    body["data"]["node"]["template"]["pattern"] |= {"value": "MY_KEY", "load_from_db": True}
    live = restore(cached(saved), variables={"MY_KEY": "({text})"})
    assert run(copy.deepcopy(live), "a b") == run(live, "a b") == {"ChatOutput-1": "(a)+(b)"}


def test_runs_at_the_same_time_keep_their_own_variables():
    graph = saying("(self.key, get_api_key_for_provider(self.user_id, 'OpenAI'))", key=field("K", load_from_db=True))
    lives = [restore(graph, variables={"K": word, "OPENAI_API_KEY": word}, user_id=USER) for word in "abc"]

    async def run_all():
        await asyncio.gather(*(live.arun([{}]) for live in lives))

    asyncio.run(run_all())
    assert [live.get_vertex("Say-1").results["out"].text for live in lives] == [repr((word, word)) for word in "abc"]


def test_a_variable_with_no_value_is_named_in_a_warning(caplog):
    restore(bound_to("MY_KEY"), read_environment=True)
    restore(bound_to("MY_KEY"), variables={"MY_KEY": "given"})
    assert "global variable" not in caplog.text
    restore(bound_to("MY_KEY"))
    assert "`variables`, or set it in the environment and pass `read_environment=True`" in caplog.text
    assert "Field 'key' of 'Say' (Say-1) is bound to the global variable 'MY_KEY', which has no value." in caplog.text


def test_a_key_that_was_saved_as_a_variables_name_is_not_quoted(caplog):
    restore(bound_to("sk-hunter2"))
    assert "Say-1" in caplog.text
    assert "hunter2" not in caplog.text


def test_with_langflows_fallback_off_a_variable_with_no_value_fails_the_run(lfx_settings, monkeypatch):
    monkeypatch.setattr(lfx_settings, "fallback_to_env_var", False)
    assert said(restore(bound_to("MY_KEY"), variables={"MY_KEY": "given"})) == "'given'"
    with pytest.raises(ValueError, match="'MY_KEY', which has no value"):
        run(restore(bound_to("MY_KEY"), variables={}))


@pytest.mark.skipif(not ignores_request_variable("SQLComponent", "query"), reason="This lfx lets the variable in.")
def test_a_variable_that_lfx_keeps_out_of_a_protected_field_is_named(caplog):
    saved = shipped_node("Sql-1", "SQLComponent", database_url="MY_DB")
    saved["data"]["node"]["template"]["database_url"]["load_from_db"] = True
    restore(cached(flow([saved])), variables={"MY_DB": "sqlite://"})
    assert "'MY_DB', but lfx protects the field" in caplog.text


@pytest.mark.parametrize(
    "options", [{"variables": {"A": 1}}, {"variables": ["A"]}, {"session_id": 1}, {"read_environment": "false"}]
)
def test_an_argument_of_the_wrong_type_is_refused(options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        restore(cached(chat_chain()), **options)


def test_the_flows_name_and_the_session_reach_a_component():
    graph = saying("(self.flow_name, self.graph.session_id, self.session_id)", session_id=field("pinned"))
    assert said(restore(graph, flow_name="Mine", session_id="s-1")) == repr(("Mine", "s-1", "s-1"))


def test_the_session_of_arun_wins():
    live = restore(cached(chat_chain()), session_id="s-1")
    asyncio.run(live.arun([{"input_value": "a"}], session_id="s-2"))
    assert live.get_vertex("ChatOutput-1").results["message"].session_id == "s-2"


def test_the_session_and_the_variables_hold_when_lfx_runs_the_graph_step_by_step():
    graph = saying("(self.key, self.session_id)", key=field("MY_KEY", load_from_db=True), session_id=field(""))
    live = restore(graph, session_id="s-1", variables={"MY_KEY": "given"})

    async def step_through():
        return [step async for step in live.async_start()]

    asyncio.run(step_through())
    assert live.get_vertex("Say-1").results["out"].text == repr(("given", "s-1"))


def test_a_chat_is_stored_under_a_flow_id_that_is_no_uuid():
    start, end = shipped_node("ChatInput-1", "ChatInput"), shipped_node("ChatOutput-1", "ChatOutput")
    graph = cached(flow([start, end], [shipped_edge(start, "message", end, "input_value")]))
    assert said(restore(graph, flow_id="greeting", user_id="default", session_id="s-1")) == "hello"
