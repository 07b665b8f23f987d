"""Each guard of the sandbox, against a server, a process or a file that the test has set up."""

import os
import select
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from flow_assembler import Settings, restore
from flow_assembler.catalog.environment import environment_id
from flow_assembler.isolation.fork_server import ForkServer
from flow_assembler.model.errors import SettingsError
from tests.harness.processes import ROOT, eventually
from tests.isolation.conftest import started
from tests.support.builder import CODE, FIRST_FREE_LINE, codes, flow, node, running, template_of
from tests.support.installed import shipped_node

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")

# Landlock's versions: 1 is Linux 5.13's, 2 is Debian 12's, 4 is Ubuntu 24.04's, and 6 is the first to guard signals.
ABIS = ["own", *(pytest.param(abi, marks=pytest.mark.long) for abi in (1, 2, 4, 6))]
FORCE_ABI = """
from landlockpy import _syscall
real = _syscall.abi_version()
_syscall.abi_version = lambda: min(real, {})
"""
# It lets any process trace it, whatever Yama's default, and keeps signals pending, where the test can see them.
BYSTANDER = """
import ctypes, signal, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGIO])
secret = ctypes.create_string_buffer(b"its-secret")
print(ctypes.addressof(secret), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def beside(tmp_path_factory):
    """A project's folder on PYTHONPATH, and a folder that the setting names."""
    folder = tmp_path_factory.mktemp("beside")
    for name in ("project/helpers/__init__.py", "project/.env", "project/secrets/key", "named/words.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("WORD = 'found'")
    return folder


@pytest.fixture(scope="module", params=ABIS)
def confined(request, beside):
    forcing = [] if request.param == "own" else [f"force_abi_{request.param}"]
    for name in forcing:
        (beside / "project" / f"{name}.py").write_text(FORCE_ABI.format(request.param))
    variables = {
        "PYTHONPATH": os.pathsep.join([str(beside / "project"), os.environ["PYTHONPATH"]]),
        "SHOP_REGION": "north",
        "SHOP_NAME": "corner",
        "TIKTOKEN_CACHE_DIR": "/cache",
    }
    settings = {"sandbox_readable": [str(beside / "named")], "child_variables": ["SHOP_NAME"]}
    with ExitStack() as stack:
        yield started(stack, variables, child_disk_bytes=2**20, preload_modules=forcing, **settings)


@pytest.fixture
def outside(tmp_path_factory):
    """What a constructor is not to reach. Its methods tell whether one has."""
    folder = tmp_path_factory.mktemp("o")
    (file := folder / "file").write_text("its-secret")
    with ExitStack() as stack:

        def server(family, kind, address):
            made = stack.enter_context(socket.socket(family, kind))
            made.bind(address)
            if kind == socket.SOCK_STREAM:
                made.listen()
            return made

        def bystander():
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": {"KEPT": "its-secret"}}
            process = stack.enter_context(subprocess.Popen([sys.executable, "-IS", "-c", BYSTANDER], **options))
            return process.pid, int(process.stdout.readline())

        yield SimpleNamespace(folder=folder, file=file, server=server, bystander=bystander)


def assert_denied(outcome, attempt):
    (found,) = outcome.diagnostics
    assert (outcome.status, found.code, found.vertex_id) == ("assembled", "not-constructed", "Mine-1"), found
    assert f"it tried to {attempt}" in found.message
    assert "FLOW_ASSEMBLER_SANDBOX" in found.hint
    assert found.line >= FIRST_FREE_LINE
    assert outcome.runnable


def assert_clean(outcome):
    assert (outcome.status, outcome.diagnostics) == ("assembled", [])


INET, UNIX, STREAM, DATAGRAM = socket.AF_INET, socket.AF_UNIX, socket.SOCK_STREAM, socket.SOCK_DGRAM
CONNECTIONS = {
    "TCP": (INET, STREAM, "socket.create_connection({})"),
    "UDP": (INET, DATAGRAM, "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {})"),
    "a Unix socket's path": (UNIX, STREAM, "socket.socket(socket.AF_UNIX).connect({})"),
    "an abstract name": (UNIX, STREAM, "socket.socket(socket.AF_UNIX).connect({})"),
    "a path, from a pair": (UNIX, DATAGRAM, "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {})"),
}


@pytest.mark.parametrize("name", CONNECTIONS)
def test_no_connection_is_opened(name, confined, slot, outside):
    family, kind, statement = CONNECTIONS[name]
    local = str(outside.folder / "s") if "path" in name else f"\0{uuid.uuid4().hex}"
    server = outside.server(family, kind, ("127.0.0.2", 0) if family == INET else local)
    statements = f"import socket; {statement.format(repr(server.getsockname()))}"
    assert_denied(confined.run(statements), "open a connection")
    assert not select.select([server], [], [], 0)[0]
    assert_clean(slot.run(statements))
    assert select.select([server], [], [], 10)[0]


@pytest.mark.parametrize("call", ["httpx.get({!r})", "urllib.request.urlopen({!r})", "requests.get({!r})"])
def test_a_denial_that_a_library_wraps_names_its_address(call, confined, outside):
    host, port = outside.server(INET, STREAM, ("127.0.0.2", 0)).getsockname()
    outcome = confined.run(f"import httpx, requests, urllib.request; {call.format(f'http://{host}:{port}/')}")
    assert_denied(outcome, f"open a connection to '{host}:{port}'")


def test_a_program_that_a_component_starts_is_confined_too(confined, slot, outside):
    statements = f"import subprocess; assert not subprocess.run(['cat', {str(outside.file)!r}]).returncode"
    assert_denied(confined.run(statements), "start a program")
    assert_clean(slot.run(statements))


READS = {
    "a file": "assert open(file).read() == 'its-secret'",
    "a folder": "assert os.listdir(folder) == ['file']",
    "through a link": "link = tempfile.mktemp(); os.symlink(file, link); assert open(link).read() == 'its-secret'",
    "through its own root": "assert open('/proc/self/root' + file).read() == 'its-secret'",
}


def with_paths(statements, folder, file):
    return f"import os, pathlib, tempfile\nfolder, file = {str(folder)!r}, {str(file)!r}\n{statements}"


@pytest.mark.parametrize("name", READS)
def test_nothing_else_is_read(name, confined, slot, outside):
    statements = with_paths(READS[name], outside.folder, outside.file)
    outcome = confined.run(statements)
    assert_denied(outcome, "open '/")
    assert "FLOW_ASSEMBLER_SANDBOX_READABLE" in outcome.diagnostics[0].hint
    assert_clean(slot.run(statements))


def test_of_a_folder_on_the_import_path_only_the_packages_are_read(confined, beside):
    assert confined.value("__import__('helpers').WORD") == "found"
    for name in (".env", "secrets/key"):
        assert_denied(confined.run(f"open({str(beside / 'project' / name)!r})"), "open")


def test_a_folder_that_the_setting_names_is_read(confined, beside):
    assert "found" in confined.value(f"open({str(beside / 'named' / 'words.txt')!r}).read()")


WRITES = {
    "append": "open(file, 'a').write('x')",
    "create": "open(folder + '/new', 'w')",
    "remove": "os.remove(file)",
    "rename": "os.rename(file, folder + '/new')",
    "make a folder": "os.mkdir(folder + '/new')",
    "truncate": "os.truncate(file, 0)",
    "truncate by opening": "os.open(file, os.O_RDONLY | os.O_TRUNC)",
    "touch": "pathlib.Path(file).touch()",
}
# seccomp cannot tell these from the same calls in the temporary folder, so they do nothing in either place.
WITHOUT_EFFECT = {"chmod": "os.chmod(file, 0o777)", "fchmod": "os.chmod(os.open(file, os.O_RDONLY), 0o777)"}
WITHOUT_EFFECT |= {"utime": "os.utime(file, (1, 1))"}


@pytest.mark.parametrize("name", [*WRITES, *WITHOUT_EFFECT])
def test_not_even_what_may_be_read_is_changed(name, confined, slot, beside):
    (folder := beside / "named" / uuid.uuid4().hex).mkdir()
    (file := folder / "file").write_text("text")
    os.utime(file, (9, 9))

    def state():
        return {
            path: (about.st_size, about.st_mode, about.st_mtime) for path in folder.iterdir() if (about := path.stat())
        }

    before, statements = state(), with_paths((WRITES | WITHOUT_EFFECT)[name], folder, file)
    outcome = confined.run(statements)
    assert_denied(outcome, "write") if name in WRITES else assert_clean(outcome)
    assert state() == before
    assert_clean(slot.run(statements))
    assert state() != before


def test_one_child_cannot_read_anothers_temporary_folder(confined, slot):
    other = type(confined)(confined.fork_server, confined.settings)
    statements = f"import os; os.listdir({other.value('tempfile.gettempdir()')!r})"
    assert_denied(confined.run(statements), "open")
    assert_clean(slot.run(statements))
    other.close()


LOOKS = {
    "environment": "assert 'its-secret' in open(f'/proc/{pid}/environ').read()",
    "command line": "assert 'its-secret' in open(f'/proc/{pid}/cmdline').read()",
    "memory": "assert os.pread(os.open(f'/proc/{pid}/mem', os.O_RDONLY), 10, address) == b'its-secret'",
    "memory, by a system call": """
buffer = ctypes.create_string_buffer(10)
here, there = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), 10), (ctypes.c_size_t * 2)(address, 10)
one, none = ctypes.c_ulong(1), ctypes.c_ulong(0)
if ctypes.CDLL(None, use_errno=True).process_vm_readv(pid, here, one, there, one, none) < 0:
    raise OSError(ctypes.get_errno(), 'refused')
assert buffer.raw == b'its-secret'""",
    "limits": "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
}


@pytest.mark.parametrize("name", LOOKS)
def test_no_other_process_is_looked_into(name, confined, slot, outside):
    statements = f"import ctypes, os, resource\npid, address = {outside.bystander()}\n{LOOKS[name]}"
    assert_denied(confined.run(statements), "look into another process" if "/proc" in statements else "make a system")
    assert_clean(slot.run(statements))


SIGNALS = {
    "kill": "os.kill(pid, signal.SIGUSR1)",
    "a process's descriptor": "signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGUSR1)",
    "a pipe's owner": """
ends = os.pipe()
fcntl.fcntl(ends[0], fcntl.F_SETOWN, pid)
fcntl.fcntl(ends[0], fcntl.F_SETFL, os.O_ASYNC)
os.write(ends[1], b'x')""",
}


@pytest.mark.parametrize("name", SIGNALS)
def test_no_other_process_is_signalled(name, confined, slot, outside):
    if "pidfd" in SIGNALS[name] and not hasattr(os, "pidfd_open"):
        pytest.skip("This build of Python has no pidfd_open.")
    pid, _ = outside.bystander()

    def pending():
        return int(Path(f"/proc/{pid}/status").read_text().partition("ShdPnd:")[2].split()[0], 16)

    statements = f"import fcntl, os, signal\npid = {pid}\n{SIGNALS[name]}"
    assert_denied(confined.run(statements), "signal another process" if name == "kill" else "make a system call")
    assert not pending()
    assert_clean(slot.run(statements))
    assert eventually(pending) in (1 << signal.SIGUSR1 - 1, 1 << signal.SIGIO - 1)


def test_a_child_of_root_has_no_capabilities(confined):
    status = confined.value(
        "__import__('subprocess').check_output(['cat'], stdin=open('/proc/self/status'), text=True)"
    )
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_what_ordinary_code_does_still_works(confined):
    statements = """
        import asyncio, concurrent.futures, ctypes.util, mimetypes, os, pathlib, psutil, shutil, signal, sqlite3, ssl
        import subprocess, sys, tempfile, uuid, zoneinfo
        asyncio.run(asyncio.sleep(0))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(uuid.uuid4).result()
        mimetypes.init(), ssl.create_default_context(), zoneinfo.ZoneInfo("UTC"), psutil.Process().memory_info()
        assert subprocess.check_output([sys.executable, "-S", "-c", "print(1)"], start_new_session=True) == b"1\\n"
        os.kill(os.getpid(), 0)
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "a").touch()
            shutil.copy2(f"{folder}/a", f"{folder}/b")
            sqlite3.connect(f"{folder}/db").execute("create table words (word)")
        (pathlib.Path.home() / "notes").write_text("x")
        open(os.devnull, "w").write("x")
        import getpass, pwd
        assert getpass.getuser() and pwd.getpwuid(os.getuid()).pw_uid == os.getuid()
    """
    assert_clean(confined.run(statements))


def test_one_file_cannot_grow_past_the_limit(confined):
    outcome = confined.run("import tempfile; tempfile.TemporaryFile(buffering=0).truncate(2**30)")
    assert (outcome.status, codes(outcome)) == ("failed", ["temporary-folder-full"])


def test_only_the_stated_variables_pass(confined):
    names = confined.value("' '.join(os.environ)").split()
    assert {"PATH", "TIKTOKEN_CACHE_DIR", "SHOP_NAME"} <= set(names)
    assert "SHOP_REGION" not in names


@pytest.mark.parametrize(
    "statements",
    [
        "import os; os.environ['SHOP_REGION']",
        "import os; os.getenv('SHOP_REGION').lower()",
        "import os, sys; os.getenv('SHOP_REGION') or sys.exit('Set the region.')",
        "import pydantic_settings\nclass Shop(pydantic_settings.BaseSettings):\n    shop_region: str\nShop()",
    ],
)
def test_a_variable_that_was_held_back_is_named_and_breaks_nothing(statements, confined):
    outcome = confined.run(statements)
    (found,) = outcome.diagnostics
    assert (outcome.runnable, found.code, "'SHOP_REGION'" in found.message) == (True, "not-constructed", True)
    assert "FLOW_ASSEMBLER_CHILD_VARIABLES" in found.hint


HIDDEN = {
    "a log": ("import logging; logging.FileHandler(folder + '/log')", "write '/"),
    "a database": ("import sqlite3; sqlite3.connect(folder + '/db').execute('pragma user_version = 1')", "write '/"),
    "a swallowed refusal": ("try: text = open(file).read()\nexcept OSError: text = None\ntext.upper()", "open '/"),
    "an error of its own": (
        "import socket\ntry: up = socket.gethostbyname('localhost')\nexcept OSError: up = None\nassert up",
        "open a connection",
    ),
    "a lock": ("import multiprocessing; multiprocessing.Lock()", "make a system call"),
    "the working folder": ("open('pyproject.toml')", "open 'pyproject.toml' in its working folder"),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_code_that_loads_outside_the_sandbox_is_not_called_broken_and_is_restored(name, confined, outside, monkeypatch):
    monkeypatch.chdir(ROOT)
    statements, attempt = HIDDEN[name]
    outcome = confined.run(with_paths(statements, outside.folder, outside.file))
    assert_denied(outcome, attempt)
    assert type(restore(outcome.graph).get_vertex("Mine-1").custom_component).__name__ == "Words"


def test_a_stop_hides_neither_a_missing_package_nor_another_vertexs_fault(confined, beside, outside):
    (beside / "project/helpers/prying.py").write_text(f"open({str(outside.file)!r})")
    prying = node("A-1", code=f"import helpers.prying\nimport acme_sdk\n{CODE}")
    outcome = confined.assemble(flow([prying, node("B-1", code=running("1 / 0"))]))
    assert codes(outcome) == ["not-constructed", "missing-package", "component-error"]


def test_a_fault_that_is_the_flows_own_is_not_put_down_to_the_sandbox(confined):
    for statements in ("import os; os.environ['NOT_SET']", "open('/no/such/file')", "raise PermissionError('no')"):
        (found,) = confined.run(statements).diagnostics
        assert (found.code, "FLOW_ASSEMBLER" in found.hint) == ("component-error", False)


def test_custom_code_gets_no_child_that_has_seen_another_tenants_flow(confined):
    confined.close()
    confined.replaced.clear()
    shipped = flow([shipped_node("In-1", "ChatInput")])
    assert [confined.assemble(shipped, tenant).status for tenant in "ab"] == ["assembled"] * 2
    assert confined.replaced == []
    confined.run("pass", "b")
    assert confined.replaced == ["tenant"]


def test_no_tenants_code_is_kept_where_anothers_children_inherit_it(confined, slot, monkeypatch):
    shared = []
    monkeypatch.setattr("flow_assembler.isolation.preloads.ask_to_preload", lambda _, wish: shared.extend(wish.texts))
    for each, expected in ((confined, []), (slot, [running("key = 'typed in'")])):
        each.run("key = 'typed in'"), each.run("key = 'typed in'")
        assert shared == expected


def test_the_installed_source_is_shared_in_place_of_an_edited_one(confined, monkeypatch):
    shared = []
    monkeypatch.setattr("flow_assembler.isolation.preloads.ask_to_preload", lambda _, wish: shared.extend(wish.texts))
    saved = flow([shipped_node("Out-1", "ChatOutput")])
    installed = template_of(saved)["code"]["value"]
    template_of(saved)["code"]["value"] += "\n# A key, typed in."
    confined.assemble(saved), confined.assemble(saved)
    assert shared == [installed]


def test_a_module_is_shared_once_a_second_flow_imports_it(confined, monkeypatch):
    shared = []
    monkeypatch.setattr("flow_assembler.isolation.preloads.ask_to_preload", lambda _, wish: shared.extend(wish.modules))
    for modules in ("wave", "colorsys", "wave as sound"):
        confined.assemble(flow([node("Mine-1", code=f"import {modules}\n{running('pass')}")]))
    assert ("wave" in shared, "colorsys" in shared) == (True, False)


def test_the_settings_are_part_of_the_environment(monkeypatch):
    monkeypatch.setattr("flow_assembler.catalog.environment._importable_names", list)  # It takes half a second.
    variants = [{}, {"sandbox": "off"}, {"sandbox_readable": ["/a"]}, {"child_disk_bytes": 1}]
    ids = {environment_id(Settings(**each)) for each in variants}
    monkeypatch.setattr("landlockpy.supported", lambda: False)
    assert len(ids | {environment_id(Settings())}) == len(variants) + 1


def test_with_no_sandbox_only_trusted_source_is_constructed(start_slot, outside, monkeypatch):
    monkeypatch.setattr("landlockpy.supported", lambda: False)
    custom = node("Mine-1", code=running(f"import os; os.remove({str(outside.file)!r})"))
    outcome = start_slot().assemble(flow([shipped_node("Out-1", "ChatOutput", input_value="Hi"), custom]))
    assert [(found.code, found.vertex_id) for found in outcome.diagnostics] == [("not-constructed", "Mine-1")]
    assert [bool(vertex.component) for vertex in outcome.graph.vertices] == [True, False]
    assert (outcome.runnable, outside.file.exists()) == (True, True)


@pytest.mark.parametrize(("given", "meant"), [("on", "on"), ("ON", "on"), ("true", "on"), (False, "off"), ("0", "off")])
def test_the_setting_takes_what_yaml_makes_of_it(given, meant):
    assert Settings(sandbox=given).sandbox == meant


def refuse():
    raise PermissionError(1, "Operation not permitted")


@pytest.mark.parametrize(
    ("target", "stand_in", "said"),
    [
        ("landlockpy.supported", lambda: False, "no Landlock"),
        ("landlockpy.supported", refuse, "Landlock is refused"),
        ("seccompy.action_supported", lambda _: False, "no seccomp filters"),
        ("platform.machine", lambda: "s390x", "s390x"),
        ("sys.platform", "darwin", "needs Linux"),
    ],
)
def test_no_fork_server_starts_where_a_feature_is_missing(target, stand_in, said, monkeypatch):
    with ForkServer(Settings(sandbox="on")) as fork_server, monkeypatch.context() as patch:
        patch.setattr(target, stand_in)
        with pytest.raises(SettingsError, match=said):
            fork_server.start()
        assert not fork_server.is_alive


def test_a_readable_path_that_is_missing_is_refused(tmp_path):
    settings = Settings(sandbox="on", sandbox_readable=[str(tmp_path / "absent")])
    with ForkServer(settings) as fork_server, pytest.raises(SettingsError, match="absent"):
        fork_server.start()
