"""The fork server shares a flow's imports with later children, and no slot ever waits for that."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.harness.processes import eventually
from tests.isolation.conftest import Slot
from tests.support.builder import CODE, chain

# The fork server imports only what lies under lfx and its like, so the test's modules are put there.
EXTENDING = "import lfx; lfx.__path__.append({!r})"
STALLING = """
import os, pathlib, time
if os.getsid(0) != os.getpid():  # In a fork server, and not in a child.
    pathlib.Path(__file__).with_name("stalled").write_text(str(os.getpid()))
    time.sleep(600)
"""
MODULES = {"quick": "", "later": "", "stalling": STALLING, "untidy": "import os; os.environ['UNTIDY'] = '1'"}


@pytest.fixture
def slot(start_slot, tmp_path):
    (tmp_path / "extending.py").write_text(EXTENDING.format(str(tmp_path)))
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(text)
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    return start_slot({"PYTHONPATH": path}, preload_modules=["extending"], sandbox="off")


def import_twice(slot, name):
    assert [slot.assemble(chain(1, code=f"import lfx.{name}\n{CODE}")).status for _ in "12"] == ["assembled"] * 2


def in_a_new_child(slot, expression):
    with closing(Slot(slot.fork_server, slot.settings)) as other:
        return other.value(expression)


def is_shared(slot, name):
    return in_a_new_child(slot, f"'lfx.{name}' in sys.modules") == "True"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_imports_are_shared_and_one_that_stalls_holds_up_no_slot(slot, tmp_path):
    first = int(slot.value("os.getppid()"))
    import_twice(slot, "untidy")
    import_twice(slot, "quick")
    eventually(lambda: is_shared(slot, "quick"))
    assert in_a_new_child(slot, "os.getenv('UNTIDY')") == "None"

    import_twice(slot, "stalling")
    stalled = int(eventually(lambda: (tmp_path / "stalled").exists() and (tmp_path / "stalled").read_text()))
    serving = int(in_a_new_child(slot, "os.getppid()"))
    assert not is_gone(stalled)

    slot.fork_server.stop()
    eventually(lambda: all(map(is_gone, (first, serving, stalled))))


@pytest.mark.long
def test_a_replaced_fork_server_ends_and_a_dead_one_is_stood_in_for(slot):
    first = int(slot.value("os.getppid()"))
    servers = []
    for name in ("quick", "later"):
        import_twice(slot, name)
        eventually(lambda name=name: is_shared(slot, name))
        servers.append(int(in_a_new_child(slot, "os.getppid()")))
    eventually(lambda: not psutil.pid_exists(servers[0]))

    with closing(Slot(slot.fork_server, slot.settings)) as other:
        folder = other.value("tempfile.gettempdir()")
        psutil.Process(servers[1]).kill()
        eventually(lambda: not os.path.exists(folder))  # noqa: PTH110
        assert int(other.value("os.getppid()")) == first


def test_the_folders_of_a_server_that_is_slow_to_die_go_when_it_has(slot):
    own, server = Path(slot.value("tempfile.gettempdir()")), slot.value("os.getppid()")
    own.with_name("of-no-server").mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as dying:
        (left := own.with_name(f"{dying.pid}-child")).mkdir()

    eventually(lambda: not left.exists(), 10)

    assert own.exists()
    assert slot.value("os.getppid()") == server
