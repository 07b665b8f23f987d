"""A verdict depends on the flow alone, and on nothing that an earlier flow left in the child."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from flow_assembler.isolation import temporary_folder
from tests.harness.processes import eventually
from tests.isolation.conftest import Slot, started
from tests.support.builder import codes, flow, node, running
from tests.support.installed import shipped_node

STATE, PATCH = "component-left-state", "component-patched-runtime"
# What one flow does, its warning, and what a later flow could do only in the same child.
LEFT = {
    "variable": ("os.environ['LEFT'] = '1'", STATE, "os.environ['LEFT']"),
    "variable, before an import": ("os.environ['LEFT'] = '1'; import colorsys", STATE, "os.environ['LEFT']"),
    "variable, removed": ("del os.environ['PATH']", STATE, "assert 'PATH' not in os.environ"),
    "folder": ("os.chdir('/usr')", STATE, "assert os.getcwd() == '/usr'"),
    "thread": ("threading.Timer(60, print).start()", STATE, "assert threading.active_count() > 1"),
    "process": ("subprocess.Popen(['sleep', '60'])", STATE, "os.waitpid(-1, os.WNOHANG)"),
    "alarm": ("signal.alarm(60)", STATE, "assert signal.alarm(0)"),
    "import path": ("import site; site.addsitedir('/left')", STATE, "assert '/left' in sys.path"),
    "recursion": ("sys.setrecursionlimit(9999)", STATE, "assert sys.getrecursionlimit() == 9999"),
    "new attribute": ("json.left = 1", PATCH, "json.left"),
    "attribute, by name": ("setattr(json, 'left', 1)", PATCH, "json.left"),
    "module imported only now": ("import colorsys as c; c.left = 1", PATCH, "import colorsys; colorsys.left"),
    "submodule": ("os.path.left: int = 1", PATCH, "os.path.left"),
    "class": ("json.JSONEncoder.default = str", PATCH, "assert json.JSONEncoder.default is str"),
    "imported class": ("from json import (\n  JSONEncoder as E,\n)\nE.left = 1", PATCH, "json.JSONEncoder.left"),
    "module, by its name": ("found = __import__('json'); found.left = 1", PATCH, "json.left"),
    "mock": ("from unittest import mock; mock.patch('json.load', 1).start()", PATCH, "assert json.load == 1"),
    "deletion": ("del json.load", PATCH, "assert not hasattr(json, 'load')"),
    "made-up module": ("sys.modules['absent'] = json", PATCH, "import absent"),
    "module's table": ("copyreg.dispatch_table.update({1: 1})", PATCH, "copyreg.dispatch_table[1]"),
    "file": ("open(tempfile.gettempdir() + '/left', 'w')", None, "open(tempfile.gettempdir() + '/left')"),
}
TIDY = [
    "os.environ['LEFT'] = '1'; import colorsys; del os.environ['LEFT']",
    "real = json.dumps; json.dumps = None; import colorsys; json.dumps = real",
    "subprocess.run(['true'])",
    "import concurrent.futures; concurrent.futures.ThreadPoolExecutor().submit(int).result()",
    "tempfile.TemporaryFile().close()",
    "made = Message(text='a'); made.text = 'b'; path = []; path.append(1)",
]
IMPORTS = "import copyreg, json, os, signal, subprocess, sys, tempfile, threading\n"


@pytest.mark.parametrize("name", LEFT)
def test_what_one_flow_leaves_does_not_let_the_next_pass(name, slot):
    statements, warning, relying = LEFT[name]
    first = slot.run(IMPORTS + statements)
    assert (first.status, codes(first)) == ("assembled", [warning] if warning else [])
    assert slot.replaced == ["fault"]
    assert slot.run(IMPORTS + relying).status == "rejected"


def test_a_flow_that_tidies_up_gets_no_warning_and_keeps_its_child(slot):
    assert [codes(slot.run(IMPORTS + statements)) for statements in TIDY] == [[]] * len(TIDY)
    assert slot.replaced == []


def test_a_module_from_a_folder_that_one_flow_added_is_not_there_for_the_next(slot, tmp_path):
    (tmp_path / "own_helper.py").touch()
    assert codes(slot.run(f"import sys\nsys.path.append({str(tmp_path)!r})\nimport own_helper\nsys.path.pop()")) == []
    assert slot.run("import own_helper").status == "rejected"


def test_the_warning_goes_to_the_vertex_that_did_it(slot):
    saved = flow([node("A-1"), node("B-1", code=running(IMPORTS + "os.chdir('/usr')")), node("C-1")])
    assert [(each.code, each.vertex_id) for each in slot.assemble(saved).diagnostics] == [(STATE, "B-1")]


def test_a_noisy_thread_is_not_blamed_on_a_silent_flow(slot):
    slot.run(IMPORTS + "threading.Thread(target=exec, args=['for _ in range(10**6): print(9999 * str(1))']).start()")
    assert codes(slot.run("import time; time.sleep(0.2)")) == []


@pytest.mark.parametrize("command", ["sleep 60 & echo $! > {}", "setsid sleep 60 & echo $! > {}"])
def test_a_process_that_has_lost_its_parent_is_ended_with_the_job(command, slot, tmp_path):
    assert codes(slot.run(f"import os; os.system({command.format(tmp_path / 'pid')!r})")) == [STATE]
    eventually(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))


def test_each_child_has_a_temporary_folder_that_goes_with_it(slot):
    with closing(Slot(slot.fork_server, slot.settings)) as other:
        folders = [Path(each.value("tempfile.gettempdir()")) for each in (slot, other)]
        assert other.value("os.environ['TMPDIR']") == str(folders[1]) != str(folders[0])
        (folders[1] / "file").touch()
    eventually(lambda: not folders[1].exists())
    assert folders[0].is_dir()


def test_a_folder_is_removed_however_deep_or_locked_and_no_link_is_followed(tmp_path):
    (folder := tmp_path / "own").mkdir()
    (kept := tmp_path / "kept").mkdir(0o500)
    (folder / "link").symlink_to(kept)
    (folder / "locked").mkdir(0)
    at = os.open(folder, os.O_RDONLY)
    for _ in range(1100):
        os.mkdir("deep", dir_fd=at)
        at, above = os.open("deep", os.O_RDONLY, dir_fd=at), at
        os.close(above)
    os.close(at)
    assert temporary_folder.contents(folder, 2**30) is None
    temporary_folder.remove(folder)
    assert (list(tmp_path.iterdir()), kept.stat().st_mode & 0o777) == ([kept], 0o500)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A slot with 1 MiB of temporary files, and with packages that do things as they are imported."""
    folder = tmp_path_factory.mktemp("packages")
    (folder / "sets_variable.py").write_text("import os; os.environ['FROM_PACKAGE'] = '1'")
    (folder / "starts_thread.py").write_text("import threading; threading.Timer(60, print).start()")
    variables = {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]]), "DB_PASS": "x"}
    with ExitStack() as stack:
        yield started(stack, variables, child_disk_bytes=2**20, sandbox="off")


@pytest.mark.parametrize(
    "statements",
    [
        "open(tempfile.mktemp(), 'wb').write(bytes(2**21))",
        "for _ in range(300): os.close(tempfile.mkstemp()[0])",
        "for _ in range(999): open(tempfile.mktemp(), 'wb').write(bytes(2**18)); time.sleep(0.05)",
        "nameless = tempfile.TemporaryFile(); nameless.write(bytes(2**21)); time.sleep(60)",
    ],
)
def test_the_temporary_folder_has_a_limit(statements, small):
    outcome = small.assemble(flow([node("A-1", code=running(f"import os, tempfile, time\n{statements}")), node("B-1")]))
    (found,) = outcome.diagnostics
    assert (outcome.status, found.code, found.vertex_id) == ("failed", "temporary-folder-full", "A-1")
    assert "FLOW_ASSEMBLER_CHILD_DISK_BYTES" in found.hint
    assert small.value("os.listdir(tempfile.gettempdir())") == "[]"


def test_what_a_package_does_on_import_brings_no_warning_and_reaches_no_other_flow(small):
    using = "import os, sets_variable; os.environ['FROM_PACKAGE']"
    assert codes(small.run(using)) == []
    assert small.value("os.getenv('FROM_PACKAGE')") == "None"
    assert codes(small.run(using)) == []
    assert codes(small.run("import starts_thread")) == []
    assert small.value("__import__('threading').active_count()") == "1"


def test_a_variable_that_is_held_back_with_the_sandbox_off_breaks_nothing_either(small):
    (found,) = small.run("import os; os.environ['DB_PASS']").diagnostics
    assert (found.code, "'DB_PASS'" in found.message) == ("not-constructed", True)
    assert "FLOW_ASSEMBLER_CHILD_VARIABLES" in found.hint


@pytest.mark.long
def test_shipped_components_are_checked_together_and_custom_ones_between_them(start_slot):
    slot, shipped = start_slot(precompile=True), [shipped_node(f"In-{n}", "ChatInput") for n in range(2)]
    assert (codes(slot.assemble(flow(shipped[:1]))), slot.replaced) == (["no-answer"], [])
    outcome = slot.assemble(flow([shipped[0], node("B-1", code=running("import os; os.chdir('/usr')")), shipped[1]]))
    assert [(each.code, each.vertex_id) for each in outcome.diagnostics if each.code == STATE] == [(STATE, "B-1")]
    assert slot.replaced == ["fault"]
