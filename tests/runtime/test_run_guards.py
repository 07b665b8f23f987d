"""What holds while a restored graph runs: our policy, the storage root, and pauses."""

import asyncio
import gc
import json
import sys
from contextlib import nullcontext

import pytest
from lfx.graph import Graph as LfxGraph
from lfx.graph.checkpoint.resume import resume_graph_with_decision
from lfx.graph.checkpoint.store import InMemoryCheckpointStore
from lfx.graph.exceptions import GraphPausedException
from lfx.run.hitl import flow_has_blocking_pausing_node, run_graph_with_human_input
from lfx.services.deps import get_settings_service
from lfx.utils.file_path_security import LocalFileAccessError

from flow_assembler import MustPauseError, RestoreError, Settings, restore
from tests.harness import commands
from tests.support.builder import CODE, chain, edge, field, flow, group, node, output, template_of
from tests.support.chats import (
    FLOW,
    STRANGER,
    USER,
    as_stored_by_the_first_release,
    cached,
    chat_input,
    chat_output,
    ending_in_chat,
    run,
)
from tests.support.installed import shipped_edge, shipped_node
from tests.support.oracle import lfx_graph

OFF = Settings(allow_custom_components=False)


def interpreting():
    python, end = shipped_node("Python-1", "PythonREPLComponent", python_code="print(6 * 7)"), chat_output()
    return cached(flow([python, end], [shipped_edge(python, "results", end, "input_value")]), OFF)


def test_with_custom_components_off_the_interpreter_refuses_and_other_runs_go_on():
    strict, lax = restore(interpreting(), settings=OFF), restore(interpreting())
    with pytest.raises(ValueError, match="allow_custom_components is False"):
        run(strict)
    assert "42" in run(lax)["ChatOutput-1"]
    assert get_settings_service().settings.allow_custom_components


def test_a_laxer_setting_of_ours_does_not_open_lfxs_guard(lfx_settings, monkeypatch):
    graph = interpreting()
    monkeypatch.setattr(lfx_settings, "allow_custom_components", False)
    with pytest.raises(ValueError, match="allow_custom_components is False"):
        run(restore(graph, settings=Settings(allow_custom_components=True)))


def test_blocking_interpreters_reaches_a_component_that_asks_lfxs_guard():
    code = "from lfx.utils.python_repl_security import ensure_code_execution_enabled\n" + CODE
    code += (
        "\n    def join(self) -> Message:\n        ensure_code_execution_enabled()\n        return Message(text='')\n"
    )
    with pytest.raises(ValueError, match="block_code_interpreter_components is True"):
        run(restore(cached(chain(1, code=code)), settings=Settings(block_code_interpreter_components=True)))


def test_a_component_that_exits_fails_only_its_run():
    code = CODE + "\n    def join(self) -> Message:\n        raise SystemExit(3)\n"
    with pytest.raises(ValueError, match=r"\(Step-0\) tried to end the process"):
        run(restore(cached(chain(1, code=code))))


@pytest.fixture
def uploads(lfx_settings, monkeypatch, tmp_path):
    """A storage root that is not lfx's own folder, under lfx's restriction on local files."""
    monkeypatch.setattr(lfx_settings, "restrict_local_file_access", True)
    for owner in (USER, FLOW, STRANGER, "alice"):
        (tmp_path / owner).mkdir()
        (tmp_path / owner / "a.txt").write_text(f"of {owner}")
    return Settings(storage_root=tmp_path)


def reading(path):
    reader, end = shipped_node("File-1", "File"), chat_output()
    reader["data"]["node"]["template"]["path"]["file_path"] = [path]
    return cached(flow([reader, end], [shipped_edge(reader, "message", end, "input_value")]))


@pytest.mark.parametrize(("owner", "user_id"), [(USER, USER), (FLOW, USER), ("alice", "alice")])
def test_an_uploaded_file_is_read_for_its_owner(uploads, owner, user_id):
    live = restore(reading(f"{owner}/a.txt"), user_id=user_id, flow_id=FLOW, variables={}, settings=uploads)
    assert run(live) == {"ChatOutput-1": f"of {owner}"}


def test_a_flow_id_that_is_no_uuid_opens_its_files_in_a_session(uploads):
    live = restore(reading("alice/a.txt"), user_id=USER, flow_id="alice", session_id="s-1", settings=uploads)
    assert run(live) == {"ChatOutput-1": "of alice"}


def test_our_restriction_on_local_files_holds_where_lfx_has_none(tmp_path):
    graph = reading(str(tmp_path / "a.txt"))
    restore(graph, user_id=USER)
    with pytest.raises(LocalFileAccessError):
        restore(graph, user_id=USER, settings=Settings(restrict_local_file_access=True))


def test_a_file_that_a_tweak_names_is_read(uploads):
    tweaks = {"File-1": {"path": [f"{USER}/a.txt"]}}
    live = restore(reading(f"{STRANGER}/a.txt"), tweaks=tweaks, user_id=USER, settings=uploads)
    assert run(live) == {"ChatOutput-1": f"of {USER}"}


def test_a_chat_attachment_is_read_for_its_owner(uploads):
    start, end = chat_input(), chat_output()
    graph = cached(flow([start, end], [shipped_edge(start, "message", end, "input_value")]))
    live = restore(graph, tweaks={"ChatInput-1": {"files": [f"{USER}/a.txt"]}}, user_id=USER, settings=uploads)
    run(live)
    with live.in_scope():
        assert f"of {USER}" in str(live.get_vertex("ChatInput-1").results["message"].to_lc_message().content)


def test_a_component_finds_an_upload_by_its_logical_path_as_it_runs(uploads):
    code = CODE + "\n    def join(self) -> Message:\n        return Message(text=self.get_full_path(self.text))\n"
    graph = cached(ending_in_chat([node("Find-1", f"{USER}/a.txt", code=code)], [], "Find-1"))
    assert run(restore(graph, user_id=USER, settings=uploads)) == {
        "ChatOutput-1": f"{uploads.storage_root}/{USER}/a.txt"
    }


@pytest.mark.parametrize("path", [f"{STRANGER}/a.txt", f"{{root}}/{STRANGER}/a.txt", f"{USER}/link.txt"])
def test_another_users_file_under_the_root_is_refused(uploads, path):
    (uploads.storage_root / USER / "link.txt").symlink_to(uploads.storage_root / STRANGER / "a.txt")
    with pytest.raises(LocalFileAccessError):
        restore(reading(path.format(root=uploads.storage_root)), user_id=USER, flow_id=FLOW, settings=uploads)


def asking(*, connected=True):
    start, ask = chat_input(), shipped_node("Ask-1", "HumanInput")
    branches = [output(f"branch_{name}", method="route_branch", group_outputs=True) for name in ("approve", "reject")]
    ask["data"]["node"]["outputs"] = branches
    edges = [shipped_edge(start, "message", ask, "prompt")]
    if connected:
        edges += [edge("Ask-1", f"{name}-1", "parts", out=f"branch_{name}") for name in ("approve", "reject")]
    return flow([start, ask, node("approve-1", "yes"), node("reject-1", "no")], edges)


def with_tools(*approval_actions):
    return chain(1, fields={"tools_metadata": field([{"approval_actions": list(approval_actions)}], "tools")})


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (asking(), True),
        (asking(connected=False), False),
        (flow([group("Box-g", **asking()["data"])]), True),
        (with_tools("approve"), True),
        (with_tools(), False),
    ],
)
def test_a_graph_that_must_pause_says_so_and_is_refused_unless_the_caller_handles_that(saved, expected):
    assert flow_has_blocking_pausing_node(lfx_graph(saved)) is expected
    for graph in (cached(saved), as_stored_by_the_first_release(cached(saved))):
        assert graph.must_pause is expected
        restore(graph, handles_pauses=expected)
        if expected:
            with pytest.raises(MustPauseError, match="handles_pauses"):
                restore(graph)


def test_an_approval_that_a_tweak_or_an_override_adds_counts():
    graph, values = cached(with_tools()), {"tools_metadata": [{"approval_actions": ["approve"]}]}
    assert graph.with_params("Step-0", values).graph.must_pause
    with pytest.raises(MustPauseError):
        restore(graph, tweaks={"Step-0": values})


def approved(live, *, inside=True):
    """Each vertex's results, after a pause that a person has approved."""
    with live.resuming() if inside else nullcontext():
        steps = asyncio.run(run_graph_with_human_input(live, decision_provider=lambda _: {"action_id": "approve"}))
    return {step.vertex.id: step.vertex.results for step in steps}


def test_a_paused_run_resumes_on_one_branch_with_its_tweaks_and_overrides():
    graph = cached(asking()).with_params("approve-1", {"text": "overridden"}).graph
    results = approved(restore(graph, tweaks={"ChatInput-1": {"input_value": "tweaked"}}, handles_pauses=True))
    assert results["approve-1"]["out"].text == "tweaked overridden"
    assert "reject-1" not in results


@pytest.mark.parametrize(("variables", "expected"), [({"MY_KEY": "given"}, "a given"), ({"OTHER": ""}, "a")])
@pytest.mark.parametrize("inside", [True, False])
def test_a_resumed_run_keeps_its_variables_and_reads_no_environment(monkeypatch, variables, expected, inside):
    monkeypatch.setenv("MY_KEY", "from-env")
    saved = asking()
    template_of(saved, 2)["key"] = field("MY_KEY", load_from_db=True)
    template_of(saved, 2)["code"]["value"] = CODE.replace("self.text]", "self.key]")
    live = restore(cached(saved), tweaks={"input_value": "a"}, variables=variables, handles_pauses=True)
    assert approved(live, inside=inside)["approve-1"]["out"].text == expected


@pytest.mark.parametrize("inside", [True, False])
def test_a_resumed_run_keeps_our_policy(inside):
    start, ask, *_ = asking()["data"]["nodes"]
    python = shipped_node("Python-1", "PythonREPLComponent")
    edges = [shipped_edge(start, "message", ask, "prompt"), shipped_edge(ask, "branch_approve", python, "python_code")]
    graph = cached(flow([start, ask, python], edges), OFF)
    live = restore(graph, tweaks={"input_value": "print(1)"}, handles_pauses=True, settings=OFF)
    with pytest.raises(Exception, match="allow_custom_components is False"):
        approved(live, inside=inside)


def test_a_run_resumes_from_a_stored_checkpoint_in_a_graph_restored_anew():
    graph, store = cached(asking()), InMemoryCheckpointStore()
    options = {"tweaks": {"input_value": "asked"}, "handles_pauses": True, "flow_id": FLOW}

    async def pause_and_resume():
        first = restore(graph, **options)
        first.checkpointing_enabled, first.checkpoint_store = True, store
        with pytest.raises(GraphPausedException) as paused:
            await first.arun([{}])
        checkpoint = await store.load(paused.value.checkpoint_id)
        checkpoint = type(checkpoint).model_validate_json(checkpoint.model_dump_json())
        with restore(graph, **options).resuming():
            resumed = resume_graph_with_decision(
                checkpoint, store, paused.value.data["request_id"], {"action_id": "reject"}
            )
        return await resumed.process(fallback_to_env_vars=False)

    resumed = asyncio.run(pause_and_resume())
    assert resumed.get_vertex("reject-1").results["out"].text == "asked no"
    assert (hasattr(resumed, "resuming"), resumed.get_vertex("approve-1").built) == (True, False)


def test_a_checkpoint_without_its_graph_is_refused_and_holds_no_password():
    graph = cached(chain(1, fields={"key": field("hunter2", password=True)}))
    live = restore(graph)
    live.set_run_id()
    checkpoint = live.build_checkpoint()
    with_nodes = checkpoint.model_copy(update={"flow_payload": live.raw_graph_data})  # As stored by earlier releases.
    assert "hunter2" not in checkpoint.model_dump_json()
    del live
    gc.collect()
    for each in (checkpoint, with_nodes):
        for around in (nullcontext(), restore(cached(chain(2))).resuming()):
            with around, pytest.raises(RestoreError, match="resuming"):
                LfxGraph.resume_from_checkpoint(each)
        with restore(graph).resuming():
            assert hasattr(LfxGraph.resume_from_checkpoint(each), "resuming")


def test_lfx_alone_refuses_a_checkpoint_and_says_how_to_resume_it():
    live = restore(cached(chain(1)))
    live.set_run_id()
    program = """
import sys
from lfx.graph import Graph
from lfx.graph.checkpoint.schema import GraphCheckpoint
assert "flow_assembler.runtime.running.resuming" not in sys.modules
try:
    Graph.resume_from_checkpoint(GraphCheckpoint.model_validate_json(input()))
except ValueError as error:
    print("refused:", error)
"""
    done = commands.run_with_lfx("-c", program, stdin=live.build_checkpoint().model_dump_json())
    assert "resuming()" in done.stdout.partition("refused:")[2]


RESTORING = """
from flow_assembler import RestoreError, assemble, restore
try:
    print(len(restore(assemble(input(), instantiate=False).graph).vertices))
except RestoreError as error:
    print(error)
"""


@pytest.mark.long
@pytest.mark.usefixtures("fresh_python")
def test_with_no_home_to_write_the_error_names_the_variable_that_mends_it(tmp_path):
    (tmp_path / "file").touch()
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file" / "home"))

    def restoring(**variables):
        env = homeless | variables
        done = commands.run("-c", RESTORING, program=sys.executable, env=env, stdin=json.dumps(chain(2)))
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[-1]

    assert "Set LANGFLOW_CONFIG_DIR" in restoring()
    assert restoring(LANGFLOW_CONFIG_DIR=str(tmp_path)) == "2"
