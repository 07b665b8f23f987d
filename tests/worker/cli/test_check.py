"""`check`, and what all commands print."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from flow_assembler import Outcome
from tests.harness.commands import lines, run, write
from tests.harness.processes import BIN, ROOT, environment
from tests.support.builder import chain, edge, field, flow, node, running

FLOWS = ROOT / "examples" / "flows"


@pytest.mark.parametrize("arguments", [["check"], ["check", "--json"], ["show", "--format", "dot"]])
def test_a_reader_that_has_left_is_not_blamed_on_the_flow(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [BIN / "flow-assembler", *arguments, "--no-instantiate", FLOWS / "greeting.json"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=environment())
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_misspelt_setting_is_pointed_out_without_its_value():
    done = run("check", "--no-instantiate", FLOWS / "greeting.json", allow_custom_component="hunter2")
    assert done.returncode == 0
    assert done.stderr.count("Did you mean FLOW_ASSEMBLER_ALLOW_CUSTOM_COMPONENTS?") == 1
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    "variable", ["FLOW_ASSEMBLER_QUEUES", "FLOW_ASSEMBLER_ALLOW_CUSTOM_COMPONENTS", "LANGFLOW_ALLOW_CUSTOM_COMPONENTS"]
)
def test_a_bad_value_is_blamed_once_on_the_variable_that_holds_it(variable):
    done = run("check", FLOWS, env={variable: "flase"})
    assert (done.returncode, done.stderr.count(f" {variable}: ")) == (2, 1)


def test_one_bad_file_stops_no_other_and_json_is_all_that_is_printed(tmp_path):
    (tmp_path / "a.json").write_text('{"nodes": [],}')
    write(tmp_path / "b.json", chain(code=running("print('noise')")))
    write(tmp_path / "c.json", chain(code=running("import os; os._exit(0)")))
    done = run("check", tmp_path, tmp_path / "absent.json", "-", "--json", stdin=json.dumps(chain()))
    outcomes = [Outcome.model_validate(line) for line in lines(done)]
    assert [each.status for each in outcomes] == ["rejected", "assembled", "failed", "rejected", "assembled"]
    assert outcomes[1].graph.vertices[0].component.class_name == "Words"
    assert done.returncode == 1


def test_no_instantiate_runs_no_code_and_strict_rejects_a_warning(tmp_path, gate):
    nodes = [node("A-1", code=running(gate.statements)), node("B-1")]
    path = write(tmp_path / "flow.json", flow(nodes, [edge("A-1", "B-1", "txet")]))
    assert run("check", "--no-instantiate", path).returncode == 0
    strict = run("check", "--no-instantiate", "--strict", path)
    assert (strict.returncode, gate.runs) == (1, 0)
    assert "error[unknown-input]" in strict.stdout
    assert "help: Did you mean 'text'?" in strict.stdout


def test_a_flows_text_cannot_steer_the_terminal_and_its_secret_is_not_printed(tmp_path):
    odd = node("A-1", display_name="\x1b[2J[bold]x", fields={"key": field("hunter2", password=True)})
    path = write(tmp_path / "\x1b[31m.json", flow([odd], [edge("A-1", "A-1", "nothing")]))
    for arguments in (["check", "--no-instantiate"], ["show"], ["show", "--format", "dot"], ["show", "--json"]):
        done = run(*arguments, path)
        assert "[bold]x" in done.stdout + done.stderr
        assert "\x1b" not in done.stdout + done.stderr
        assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "settings", "named"),
    [
        (["check"], {}, "PATH"),
        (["check", "x"], {"max_edges": "many"}, "FLOW_ASSEMBLER_MAX_EDGES"),
        (["status", "--redis-url", "http://x"], {}, "FLOW_ASSEMBLER_REDIS_URL"),
        (["worker", "--concurrency", "0"], {}, "FLOW_ASSEMBLER_CONCURRENCY"),
        (["worker", "--queues", "fast"], {}, "FLOW_ASSEMBLER_QUEUES"),
        (["warm"], {}, "--langflow-url"),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_cause(arguments, settings, named):
    done = run(*arguments, **settings)
    assert done.returncode == 2
    assert named in done.stderr


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    command = [BIN / "flow-assembler", "check", "--no-instantiate", FLOWS]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment() | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"4/4" in shown


def test_neither_a_producer_nor_the_help_imports_lfx_or_celery(served):
    program = f"""
import sys, flow_assembler, worker.cli
assert flow_assembler.Client().assemble(open({str(FLOWS / "loop.json")!r}).read()).graph
print([name for name in ("lfx", "celery", "pandas") if name in sys.modules])"""
    assert run("-c", program, program=sys.executable, redis_url=served.url).stdout == "[]\n"


@pytest.mark.long
def test_a_flow_too_large_for_the_child_fails_alone(tmp_path):
    write(tmp_path / "a.json", chain(1, "x" * 60_000_000))
    write(tmp_path / "b.json", chain(1))
    done = run("check", tmp_path, "--json", child_memory_bytes=2**26)
    large, small = lines(done)
    assert (done.returncode, large["status"], small["status"]) == (1, "failed", "assembled")
    assert "FLOW_ASSEMBLER_CHILD_MEMORY_BYTES" in large["diagnostics"][0]["hint"]


def test_constructors_get_ordinary_variables_and_the_credentials_that_are_named(tmp_path):
    kept = {"SERVICE_URL": "https://example.com/api", "NAMED_TOKEN": "t"}
    withheld = {"OTHER_TOKEN": "t", "CACHE": "redis://example.com", "DATABASE": "postgresql://u:p@example.com"}
    looking = f"import os; assert os.environ.keys() & {[*kept, *withheld]} == set({[*kept]})"
    write(tmp_path / "a.json", chain(1, code=running(looking)))
    assert run("check", tmp_path, env=kept | withheld, child_variables="NAMED_TOKEN").returncode == 0


def test_a_temporary_folder_may_have_a_long_path(tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    assert run("check", FLOWS / "greeting.json", env={"TMPDIR": str(folder)}).returncode == 0
