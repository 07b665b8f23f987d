import copy

import pytest
from lfx.graph import Graph as LfxGraph
from lfx.utils.file_path_security import LocalFileAccessError

from flow_assembler.assembly import assemble
from flow_assembler.model.errors import ArgumentError, RestoreError
from flow_assembler.model.graph import Graph
from flow_assembler.runtime.running.restore import restore
from flow_assembler.settings import Settings
from tests.support.builder import (
    CODE,
    chain,
    codes,
    edge,
    field,
    flow,
    group,
    node,
    proxied,
    running,
)
from tests.support.chats import (
    FLOW,
    STRANGER,
    USER,
    cached,
    chat_branch,
    chat_chain,
    chat_group,
    chat_loop,
    ending_in_chat,
    run,
)
from tests.support.installed import shipped_node, starter_flows
from tests.support.oracle import lfx_graph

OFF = Settings(allow_custom_components=False)


@pytest.mark.parametrize(
    ("make", "text", "expected"),
    [
        (chat_chain, "hello", {"ChatOutput-1": "hello world"}),
        (chat_group, "hello", {"ChatOutput-1": "hello grouped last"}),
        (chat_loop, "a b c", {"ChatOutput-1": "<a>+<b>+<c>"}),
        (chat_branch, "open", {"ChatOutput-1": "welcome"}),
        (chat_branch, "shut", {"ChatOutput-2": "go away"}),
    ],
)
def test_a_restored_graph_says_what_lfxs_own_does(make, text, expected):
    assert run(lfx_graph(make()), text) == expected
    assert run(restore(cached(make())), text) == expected


@pytest.mark.parametrize(
    ("values", "overwrite", "expected"),
    [
        ({"text2": "moon"}, False, "hello moon"),
        ({"text2": "moon", "delimiter": "+"}, False, "hello+moon"),
        ({"text2": "moon", "text1": "linked"}, False, "hello world"),
        ({"text2": "moon", "unknown": "x"}, False, "hello moon"),
        ({"text2": "moon", "unknown": "x"}, True, "hello moon"),
    ],
)
def test_a_run_time_override_acts_as_it_does_in_lfx(values, overwrite, expected):
    theirs = lfx_graph(chat_chain())
    theirs.get_vertex("Join-1").update_raw_params(dict(values), overwrite=overwrite)
    graph = cached(chat_chain())
    ours = restore(graph.with_params("Join-1", values, overwrite=overwrite).graph)

    assert ours.get_vertex("Join-1").raw_params.keys() == theirs.get_vertex("Join-1").raw_params.keys()
    assert run(ours) == run(theirs) == {"ChatOutput-1": expected}
    assert run(restore(graph)) == {"ChatOutput-1": "hello world"}


def test_an_override_holds_in_every_turn_of_a_loop():
    graph = cached(chat_loop()).with_params("Body-1", {"pattern": "[{text}]"}).graph
    assert run(restore(graph), "a b") == {"ChatOutput-1": "[a]+[b]"}


def test_lfxs_own_override_works_on_a_restored_graph():
    live = restore(cached(chat_chain()))
    live.get_vertex("Join-1").update_raw_params({"text2": "moon"})
    assert run(live) == {"ChatOutput-1": "hello moon"}


def test_restoring_and_running_need_no_from_payload_and_leave_the_graph_alone(monkeypatch):
    monkeypatch.delattr(LfxGraph, "from_payload")
    graph = cached(chat_loop())
    before = graph.to_json()
    assert [run(restore(graph), text) for text in ("a", "b")] == [{"ChatOutput-1": "<a>"}, {"ChatOutput-1": "<b>"}]
    assert graph.to_json() == before


def test_a_copy_of_a_restored_graph_runs():
    assert run(copy.deepcopy(restore(cached(chat_group())))) == {"ChatOutput-1": "hello grouped last"}


@pytest.mark.parametrize("name", starter_flows())
def test_a_starter_flow_that_assembles_restores(name):
    outcome = assemble(starter_flows()[name])
    if outcome.graph is None:
        assert set(codes(outcome, "error")) == {"missing-package"}
        return
    live = restore(Graph.from_json(outcome.graph.to_json()), user_id=USER, flow_id=FLOW)
    assert isinstance(live, LfxGraph)
    assert {each.id: type(each.custom_component).__name__ for each in live.vertices} == {
        each.id: each.component.class_name for each in outcome.graph.vertices
    }


def component_of(live, vertex_id):
    return live.get_vertex(vertex_id).custom_component


@pytest.mark.parametrize("type", [None, "ChatInput", "Knowledge", "MemoryBase"])
def test_class_level_state_does_not_pass_between_restores(type):
    graph = cached(flow([shipped_node("Only-1", type) if type else node("Only-1")]))
    first = component_of(restore(graph), "Only-1").__class__
    inputs = len(first.inputs)
    first.inputs.pop()
    first.left_behind = True
    second = component_of(restore(graph), "Only-1").__class__
    assert (len(second.inputs), hasattr(second, "left_behind")) == (inputs, False)


def test_a_list_input_arrives_in_the_order_of_the_edges():
    order = "fcagdbe"
    nodes = [*(node(f"Word-{letter}", letter) for letter in sorted(order)), node("Join-1")]
    saved = ending_in_chat(nodes, [edge(f"Word-{letter}", "Join-1", "parts") for letter in order], "Join-1")
    assert run(restore(cached(saved))) == {"ChatOutput-1": " ".join(order)}


def test_of_several_edges_into_one_value_the_last_arrives():
    nodes = [*(node(f"Word-{letter}", letter) for letter in "abc"), node("Join-1")]
    saved = ending_in_chat(nodes, [edge(f"Word-{letter}", "Join-1") for letter in "cab"], "Join-1")
    assert run(restore(cached(saved))) == {"ChatOutput-1": "b"}


def nested():
    inner = group(
        "Inner-g", [node("In-1", "own")], fields={"t": proxied("In-1", "text")}, outputs={"o": ("In-1", "out")}
    )
    outer = group(
        "Outer-g", [inner], fields={"u": proxied("Inner-g", "t", "outermost")}, outputs={"p": ("Inner-g", "o")}
    )
    return ending_in_chat([outer], [], "Outer-g", "p")


def test_the_outermost_groups_value_arrives():
    assert run(restore(cached(nested()))) == {"ChatOutput-1": "outermost"}


def test_lfx_folds_members_onto_the_outermost_group():
    assert restore(cached(nested())).get_top_level_vertices(["In-1", "ChatOutput-1"]) == ["Outer-g", "ChatOutput-1"]


def caching(saved):
    live = restore(cached(saved))
    return {each.id for each in live.vertices if any(o.cache for o in each.custom_component.get_outputs_map().values())}


def test_outputs_on_a_cycle_are_not_cached():
    edges = [edge("a", "b", "parts"), edge("b", "c"), edge("c", "b", "parts"), edge("c", "d")]
    assert caching(flow(map(node, "abcd"), edges)) == {"a", "d"}


@pytest.mark.parametrize("signal", ["Listen", "Notify"])
def test_no_output_is_cached_in_a_flow_with_signals(signal):
    assert caching(flow([node("a"), shipped_node(f"{signal}-1", signal)])) == set()


@pytest.fixture(params=[False, True], ids=["unrestricted", "restricted"])
def storage(request, lfx_settings, monkeypatch):
    """Our settings for lfx's storage folder, with lfx's restriction on local files off and on."""
    monkeypatch.setattr(lfx_settings, "restrict_local_file_access", request.param)
    return Settings(storage_root=lfx_settings.config_dir)


def reading(path):
    return cached(chain(1, fields={"doc": field("", "file", file_path=path)}))


@pytest.mark.parametrize("owner", [USER, FLOW])
def test_a_file_of_the_user_or_the_flow_is_resolved(storage, owner):
    live = restore(reading(f"{owner}/a.txt"), user_id=USER, flow_id=FLOW, settings=storage)
    assert live.get_vertex("Step-0").params["doc"] == str(storage.storage_root / owner / "a.txt")


def test_another_users_file_is_refused(storage):
    with pytest.raises(RestoreError, match="Step-0") as raised:
        restore(reading(f"{STRANGER}/a.txt"), user_id=USER, flow_id=FLOW, settings=storage)
    assert isinstance(raised.value, LocalFileAccessError)


@pytest.mark.parametrize("path", [f"{STRANGER}/a.txt", f"{USER}/../{STRANGER}/a.txt"])
def test_an_override_cannot_reach_another_users_file(storage, path):
    graph = reading(f"{USER}/a.txt").with_params("Step-0", {"doc": path}).graph
    with pytest.raises(LocalFileAccessError):
        restore(graph, user_id=USER, flow_id=FLOW, settings=storage)


def test_an_overriding_file_is_resolved_like_a_saved_one_whoever_owns_that(storage):
    graph = reading(f"{STRANGER}/a.txt").with_params("Step-0", {"doc": f"{USER}/b.txt"}).graph
    live = restore(graph, user_id=USER, flow_id=FLOW, settings=storage)
    assert live.get_vertex("Step-0").params["doc"] == str(storage.storage_root / USER / "b.txt")


def test_a_file_given_to_an_empty_list_field_is_resolved(storage):
    graph = cached(chain(1, fields={"docs": field("", "file", list=True)}))
    live = restore(graph.with_params("Step-0", {"docs": [f"{USER}/b.txt"]}).graph, user_id=USER, settings=storage)
    assert live.get_vertex("Step-0").params["docs"] == [str(storage.storage_root / USER / "b.txt")]


@pytest.fixture
def custom_components_off(lfx_settings, monkeypatch):
    monkeypatch.setattr(lfx_settings, "allow_custom_components", False)


@pytest.mark.usefixtures("custom_components_off")
@pytest.mark.parametrize(("make", "expected"), [(chat_chain, "a b world"), (chat_loop, "<a>+<b>")])
def test_shipped_components_run_with_custom_components_off(make, expected):
    assert run(restore(cached(make(), OFF), settings=OFF), "a b") == {"ChatOutput-1": expected}


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


def test_with_custom_components_off_a_graph_from_a_laxer_worker_is_refused(marker):
    graph = assemble(chain(1, code=running(f"open({str(marker)!r}, 'w').close()")), instantiate=False).graph
    with pytest.raises(RestoreError, match="FLOW_ASSEMBLER_ALLOW_CUSTOM_COMPONENTS"):
        restore(graph, settings=OFF)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("type", "policy"),
    [
        ("Step", {"blocked_components": ["Step"]}),
        ("PythonREPLComponent", {"block_code_interpreter_components": True}),
    ],
)
def test_a_blocked_component_from_a_laxer_worker_is_refused_before_any_code_runs(marker, type, policy):
    saved = flow([node("First-1", code=running(f"open({str(marker)!r}, 'w').close()")), node(f"{type}-1")])
    with pytest.raises(RestoreError, match=f"{type}-1.*{next(iter(policy)).upper()}"):
        restore(assemble(saved, instantiate=False).graph, settings=Settings(**policy))
    assert not marker.exists()


def test_a_source_that_does_not_match_its_hash_is_refused(marker):
    graph = cached(chain(1))
    tampered = dict.fromkeys(graph.sources, running(f"open({str(marker)!r}, 'w').close()"))
    for sources in (tampered, {}):
        with pytest.raises(RestoreError, match="SHA-256"):
            restore(graph.model_copy(update={"sources": sources}))
    assert not marker.exists()


def test_a_component_that_cannot_be_constructed_here_is_named():
    graph = assemble(chain(1, code="import absent_package\n" + CODE), instantiate=False).graph
    with pytest.raises(RestoreError, match=r"\(Step-0\) needs the module 'absent_package'"):
        restore(graph)


def test_the_graph_of_a_rejected_flow_is_refused():
    with pytest.raises(ArgumentError, match="assembled"):
        restore(assemble("{").graph)
