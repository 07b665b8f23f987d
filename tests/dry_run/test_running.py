"""How far a dry run gets, and that it has no effect."""

import socket
from contextlib import ExitStack

import pytest

from tests.dry_run.flows import CHOSEN, chat, custom, not_reached, row, warnings
from tests.isolation.conftest import started
from tests.support.builder import edge, field, flow
from tests.support.chats import chat_branch, chat_group, chat_loop
from tests.support.installed import shipped_node

PASSING = "return Message(text=self.text)"


def said(dry, expression, **options):
    """The value of an expression in a dry run, which comes back as the name of an attribute."""
    outcome = dry(flow([custom(f"getattr(json, 'x_' + str({expression}).encode().hex())", **options)]))
    return bytes.fromhex(outcome.diagnostics[0].message.partition("x_")[2].partition("`")[0]).decode()


@pytest.mark.parametrize("saved", [chat_branch, chat_group, chat_loop])
def test_a_sound_flow_runs_whole(dry, saved):
    outcome = dry(saved())
    assert (warnings(outcome), not_reached(outcome)) == ([], {})


def test_a_model_has_a_stand_in(dry):
    model = shipped_node("Model-1", "LanguageModelComponent", model=CHOSEN)
    outcome = dry(row(("input_value", model, "text_output")))
    assert (warnings(outcome), outcome.dry_run.ran) == ([], 3)


def test_faults_behind_a_failure_and_behind_the_network_come_in_one_round(dry):
    calls = custom("return Message(text=httpx.get('https://a.example').text)", "Call-1")
    outcome = dry(chat(custom("return self.one", "One-1"), calls, custom("return self.two", "Two-1")))
    assert warnings(outcome) == [("dry-run-failed", "One-1", True), ("dry-run-failed", "Two-1", True)]
    assert not_reached(outcome) == {"One-1": "failed", "Call-1": "network", "Two-1": "failed"}


def test_both_sides_of_a_router_are_reached_and_neither_stops_the_run(dry):
    saved = chat_branch()
    for side in ("true", "false"):
        saved["data"]["nodes"].append(custom("return self.txet", f"Side-{side}"))
        saved["data"]["edges"].append(edge("If-1", f"Side-{side}", out=f"{side}_result"))
    assert warnings(dry(saved)) == [("dry-run-failed", "Side-true", False), ("dry-run-failed", "Side-false", False)]


def test_a_component_that_no_run_reaches_does_not_stop_it(dry):
    saved = chat(custom(PASSING))
    saved["data"]["nodes"].append(custom("return self.txet", "Loose-1"))
    outcome = dry(saved)
    assert (outcome.runnable, not_reached(outcome)) == (True, {"Loose-1": "not-started"})


def test_no_secret_enters_it(dry):
    secret = {"inputs": "MessageTextInput(name='key')", "fields": {"key": field("sk-very-secret", password=True)}}
    assert said(dry, "self.key", **secret) == "stand-in"
    assert said(dry, "'very-' + 'secret' in str(self.graph.get_vertex(self._id).data)", **secret) == "False"
    assert said(dry, "b'of-the-worker' in os.environb.values()") == "False"


def test_it_connects_to_nothing_and_writes_no_file_outside(dry, tmp_path):
    with socket.create_server(("127.0.0.2", 0)) as server:
        server.setblocking(False)
        calls = custom(f"socket.create_connection({server.getsockname()})", "Call-1")
        outcome = dry(chat(calls, custom(f"open({str(tmp_path / 'left')!r}, 'w')", "Write-1")))
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (warnings(outcome), not_reached(outcome)) == ([], {"Call-1": "network", "Write-1": "machine"})
    assert not list(tmp_path.iterdir())


def test_it_leaves_nothing_for_the_next(dry):
    assert dry(flow([custom("json.left = 1\n" + PASSING)])).dry_run.is_whole
    assert said(dry, "hasattr(json, 'left')") == "False"


def test_past_its_budget_the_verdict_says_what_was_left_out():
    with ExitStack() as stack:
        slot = started(stack, dry_run_seconds=2, dry_run_vertices=3)
        endless = slot.assemble(chat(custom("while True:\n    pass")), dry_run=True)
        large = slot.assemble(chat(custom(PASSING), custom(PASSING, "Next-1")), dry_run=True)
    assert (endless.runnable, not_reached(endless)["Mine-1"]) == (True, "time")
    assert (large.runnable, set(not_reached(large).values())) == (True, {"size"})


def test_there_is_none_without_a_sandbox():
    with ExitStack() as stack:
        assert started(stack, sandbox="off").assemble(chat(custom(PASSING)), dry_run=True).dry_run is None
