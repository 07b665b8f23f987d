"""A command's start is nearly all imports, so these tests hold which modules each may import."""

import ast
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flow_assembler
from flow_assembler.model.base import Model
from tests.harness.commands import call, run

# What the interpreter has imported before, as through a .pth file, does not count.
_PROGRAM = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))
"""
_COMMAND = "from flow_assembler.__main__ import main; main()"
_OURS = {"flow_assembler", "tasks", "worker"}


def imported_by(code, *arguments, **settings):
    done = run("-c", _PROGRAM + code, *arguments, program=sys.executable, **settings)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def libraries(modules):
    packages = {name.partition(".")[0] for name in modules}
    return {name for name in packages - sys.stdlib_module_names - _OURS if not name.startswith("_")}


def test_importing_the_package_loads_nothing_but_its_version():
    modules = imported_by("import flow_assembler")
    assert {name for name in modules if name.startswith("flow_")} == {"flow_assembler", "flow_assembler.version"}
    assert libraries(modules) == set()


def test_the_help_loads_typer_and_no_command():
    modules = imported_by(_COMMAND, "--help")
    assert libraries(modules) <= {"typer", "annotated_doc", "shellingham", "typing_extensions"}
    assert not [name for name in modules if name.startswith("worker.cli.commands")]


@pytest.mark.parametrize(("command", "more"), [("status", set()), ("flows", {"client"})])
def test_a_command_that_reads_redis_loads_nothing_else(served, command, more):
    modules = imported_by(_COMMAND, command, redis_url=served.url)
    unneeded = {"lfx", "celery", "networkx", "httpx", "pathspec", "psutil"}
    assert not libraries(modules - imported_by("import redis.asyncio")) & unneeded  # redis-py loads what it finds.
    parts = {name.split(".")[1] for name in modules if name.startswith("flow_assembler.")}
    assert parts == {"__main__", "version", "model", "settings", "store"} | more


def test_the_help_lists_each_command_and_each_has_a_help_of_its_own():
    files = (Path(sys.modules["worker.cli"].__file__).parent / "commands").glob("[a-z]*.py")
    listing = call("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    listed = [line.split()[0] for line in listing.splitlines()]
    assert sorted(listed) == sorted(file.stem.replace("_", "-") for file in files)
    for name in listed:
        assert call(name, "-h").stdout.startswith(f"Usage: flow-assembler {name} ")


def test_a_type_checker_sees_the_names_that_a_program_gets():
    tree = ast.parse(Path(flow_assembler.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.module.startswith("flow_")]
    typed = {}
    exec(compile(ast.Module(imports, []), "imports", "exec"), {}, typed)
    assert typed == {name: getattr(flow_assembler, name) for name in flow_assembler.__all__}
    assert set(typed) <= set(dir(flow_assembler))
    with pytest.raises(AttributeError, match="Cleint"):
        flow_assembler.Cleint  # noqa: B018


def test_threads_may_be_a_models_first_users_at_once():
    def first_use(model, barrier):
        barrier.wait()
        return vars(model(number="1"))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            for _ in range(30):
                model = type("Fresh", (Model,), {"__annotations__": {"number": int}, "__module__": __name__})
                assert list(pool.map(first_use, [model] * 4, [threading.Barrier(4)] * 4)) == [{"number": 1}] * 4
    finally:
        sys.setswitchinterval(interval)
