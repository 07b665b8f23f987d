"""`restore(tweaks=)`. The oracle is what Langflow's run API does: `process_tweaks`, and then `from_payload`."""

import copy

import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from lfx.processing.process import process_tweaks

from flow_assembler import ArgumentError, RestoreError, TweakRefusedError, assemble, restore
from flow_assembler.runtime.releases import tweak_refusals
from tests.support.builder import as_the_editor_saves, chain, field, flow, group, node, proxied
from tests.support.chats import (
    FLOW,
    STRANGER,
    USER,
    as_stored_by_the_first_release,
    cached,
    chat_chain,
    chat_group,
    chat_loop,
    ending_in_chat,
    run,
)
from tests.support.installed import shipped_node
from tests.support.oracle import assert_same_params, lfx_graph
from tests.support.strategies import FIELD_VALUES, flows, json_values, seeded

with_a_tweak_policy = pytest.mark.skipif(not tweak_refusals(), reason="lfx 1.11 has no policy for tweaks")


@st.composite
def tweaked_flows(draw):
    """A flow, and tweaks in every form. Its groups are not nested, since lfx loses a value that passes through two."""
    saved = draw(flows(depth=1))
    nodes = saved["data"]["nodes"]
    members = [
        member for each in nodes for member in each["data"]["node"].get("flow", {}).get("data", {}).get("nodes", ())
    ]
    tweaks = {}
    for _ in range(draw(st.integers(1, 4))):
        target = draw(st.sampled_from([*nodes, *nodes, *members]))
        component = target["data"]["node"]
        component["display_name"] = draw(st.sampled_from(["Step", "Step", "Other"]))
        names = [name for name in component["template"] if name not in ("_type", "code")]
        name = draw(st.sampled_from([*names * 4, "code", "unknown"]))
        saved_field = component["template"].get(name, field())
        saved_field["api_editable"] = draw(st.booleans())
        value = draw(_values(saved_field["type"]))
        if key := draw(st.sampled_from([target["id"], target["id"], component["display_name"], None])):
            tweaks.setdefault(key, {})[name] = value
        else:
            tweaks[name] = value
    return saved, tweaks


def _values(field_type):
    paths = st.sampled_from(["flow-1/b.txt", ["flow-1/b.txt"], "flow-2/b.txt"])
    plain = paths if field_type == "file" else FIELD_VALUES[field_type]
    wrapped = st.builds(dict, value=plain) | st.builds(dict, value=plain, load_from_db=st.booleans())
    return st.one_of(plain, plain, wrapped, json_values.filter(lambda value: not isinstance(value, dict)))


def outcome_of(build):
    try:
        return build()
    except Exception as error:
        return error


@seeded(60)
@given(
    case=tweaked_flows(),
    policy=st.sampled_from(["permissive"] * 4 + ["declared", "declared", "off"]),
    stream=st.booleans(),
)
def test_tweaks_give_the_parameters_or_the_refusal_that_lfx_gives(lfx_settings, case, policy, stream):
    saved, tweaks = case
    graph = assemble(saved, instantiate=False).graph
    with pytest.MonkeyPatch.context() as patch:
        if tweak_refusals():
            patch.setattr(lfx_settings, "tweaks_policy", policy)
        theirs = outcome_of(
            lambda: lfx_graph(process_tweaks(*copy.deepcopy((saved, tweaks)), stream=stream), flow_id="flow-1")
        )
        ours = outcome_of(lambda: restore(graph, tweaks=tweaks, stream=stream, flow_id="flow-1"))

    event(type(theirs).__name__)
    if isinstance(theirs, tweak_refusals()):
        assert isinstance(ours, TweakRefusedError)
        assert all(part in str(ours) for part in (*theirs.refused, theirs.reason))
    elif isinstance(theirs, Exception):
        assert isinstance(ours, RestoreError), theirs
    else:
        assert not isinstance(ours, Exception), ours
        for vertex in theirs.vertices:
            assert sorted(ours.get_vertex(vertex.id).load_from_db_fields) == sorted(vertex.load_from_db_fields)
            assert_same_params(ours.get_vertex(vertex.id).raw_params, vertex.raw_params, vertex)


@pytest.mark.parametrize(
    ("make", "tweaks", "expected"),
    [
        (chat_chain, {"Join-1": {"text2": "moon"}}, "a b moon"),
        (chat_chain, {"Combine Text": {"text2": {"value": "moon"}}}, "a b moon"),
        (chat_chain, {"text2": "moon"}, "a b moon"),
        (chat_group, {"Box-g": {"t": "tweaked"}}, "a b tweaked last"),
        (chat_group, {"Group": {"t": "tweaked"}}, "a b tweaked last"),
        (chat_loop, {"Body-1": {"pattern": "[{text}]"}}, "[a]+[b]"),
    ],
)
def test_a_tweak_reaches_the_run_and_leaves_its_sources_alone(make, tweaks, expected, caplog):
    graph, given = cached(make()), copy.deepcopy(tweaks)
    before = graph.to_json()
    assert run(restore(graph, tweaks=given), "a b") == {"ChatOutput-1": expected}
    assert (graph.to_json(), given) == (before, tweaks)
    assert "ignored" not in caplog.text


def test_a_tweak_passes_through_nested_groups():
    inner = group("Inner-g", [node("In-1")], fields={"t": proxied("In-1", "text")}, outputs={"o": ("In-1", "out")})
    outer = group("Outer-g", [inner], fields={"u": proxied("Inner-g", "t")}, outputs={"p": ("Inner-g", "o")})
    graph = cached(ending_in_chat([outer], [], "Outer-g", "p"))
    assert run(restore(graph, tweaks={"Outer-g": {"u": "deep"}})) == {"ChatOutput-1": "deep"}


def test_a_tweak_wins_over_an_override_even_with_the_saved_value():
    graph = cached(chat_chain()).with_params("Join-1", {"text2": "moon", "delimiter": "+"}).graph
    assert run(restore(graph, tweaks={"text2": "world"})) == {"ChatOutput-1": "hello+world"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, True), ({"tweaks": {}}, False), ({"tweaks": {}, "stream": True}, True), ({"tweaks": {"stream": True}}, True)],
)
def test_stream_is_set_as_in_langflow_once_there_are_tweaks(options, expected):
    graph = cached(chain(1, fields={"stream": field(True, "bool")}))
    assert restore(graph, **options).get_vertex("Step-0").params["stream"] is expected


def test_the_stream_that_lfx_adds_does_not_undo_an_override():
    graph = cached(chain(1, fields={"stream": field(False, "bool")})).with_params("Step-0", {"stream": True}).graph
    assert restore(graph, tweaks={}).get_vertex("Step-0").params["stream"] is True


def test_a_tweak_that_langflow_would_ignore_is_named_in_a_warning(caplog):
    tweaks = {"In-1": {"text": "member"}, "Box-g": {"t": "set", "p": ["linked"], "tpyo": "hunter2"}, "nowhere": 1}
    restore(cached(chat_group()), tweaks=tweaks)
    assert "'In-1.text, Box-g.p, Box-g.tpyo, nowhere'" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_tweak_of_a_hidden_field_or_of_the_wrong_type_is_named_too(caplog):
    graph = cached(chain(1, fields={"hidden": field("a", show=False), "word": field("a"), "size": field(1, "int")}))
    params = restore(graph, tweaks={"hidden": "b", "word": 5, "size": "5"}).get_vertex("Step-0").params
    assert [params.get(name) for name in ("hidden", "word", "size")] == [None, None, 5]
    assert "'hidden, word'" in caplog.text


def test_a_tweak_cannot_reach_another_users_file():
    graph = cached(chain(1, fields={"doc": field("", "file", file_path=f"{USER}/a.txt")}))
    with pytest.raises(RestoreError, match="may not read"):
        restore(graph, tweaks={"Step-0": {"doc": f"{STRANGER}/a.txt"}}, user_id=USER, flow_id=FLOW)


def interpreter():
    return shipped_node("Python-1", "PythonREPLComponent", python_code="print(1)")


@with_a_tweak_policy
def test_a_protected_field_is_refused():
    with pytest.raises(TweakRefusedError, match=r"python_code.*protected"):
        restore(cached(flow([interpreter()])), tweaks={"Python-1": {"python_code": "print(2)"}})


@pytest.mark.parametrize("name", ["python_code", "code"])
def test_a_protected_field_is_refused_behind_a_group(name):
    member = as_the_editor_saves(interpreter())
    shown = proxied("Python-1", name, member["data"]["node"]["template"][name]["value"])
    graph = cached(flow([group("Box-g", [member], fields={"harmless": shown})]))
    with pytest.raises(TweakRefusedError, match="protected"):
        restore(graph, tweaks={"harmless": "print(2)"})


def test_a_refusal_does_not_quote_a_secret_that_a_tweak_brought():
    code = node("x")["data"]["node"]["template"]["code"]["value"]
    code += "\n    def __init__(self, **options):\n        raise ValueError(options['_parameters']['key'])\n"
    graph = assemble(chain(1, code=code, fields={"key": field("", password=True)}), instantiate=False).graph
    with pytest.raises(RestoreError, match=r"\*\*\*") as raised:
        restore(graph, tweaks={"key": "hunter2-hunter2"})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("tweaks", [["text"], "{}", {"text": {1, 2}}, {"text": float("nan")}, {1: "a"}])
def test_tweaks_that_are_no_json_object_are_refused(tweaks):
    with pytest.raises(ArgumentError, match="`tweaks`"):
        restore(cached(chain(1)), tweaks=tweaks)


def test_a_graph_of_the_first_release_takes_the_tweaks_that_it_can_deliver():
    plain, grouped = (as_stored_by_the_first_release(cached(make())) for make in (chat_chain, chat_group))
    assert run(restore(plain, tweaks={"text2": "moon"})) == {"ChatOutput-1": "hello moon"}
    live = restore(grouped, tweaks={"ChatOutput-1": {"sender_name": "Bot"}, "stream": False})
    assert live.get_vertex("ChatOutput-1").params["sender_name"] == "Bot"
    assert run(live) == {"ChatOutput-1": "hello grouped last"}


@pytest.mark.parametrize("tweaks", [{"Box-g": {"t": "x"}}, {"Group": {"t": "x"}}, {"t": "x"}])
def test_a_graph_of_the_first_release_refuses_what_may_be_meant_for_a_group(tweaks):
    with pytest.raises(TweakRefusedError, match="Assemble the flow again"):
        restore(as_stored_by_the_first_release(cached(chat_group())), tweaks=tweaks)


@with_a_tweak_policy
def test_a_graph_of_the_first_release_keeps_the_allowlist_that_a_group_declared(lfx_settings, monkeypatch):
    monkeypatch.setattr(lfx_settings, "tweaks_policy", "declared")
    box = group("Box-g", [node("In-1")], fields={"t": proxied("In-1", "text", api_editable=True)})
    with pytest.raises(TweakRefusedError, match="text"):
        restore(as_stored_by_the_first_release(cached(flow([box, node("Out-1")]))), tweaks={"Out-1": {"text": "x"}})


def test_a_graph_of_the_first_release_refuses_an_override_of_a_protected_field():
    graph = as_stored_by_the_first_release(cached(flow([interpreter()])))
    with pytest.raises(TweakRefusedError, match="python_code"):
        restore(graph.with_params("Python-1", {"python_code": "print(2)"}).graph)
