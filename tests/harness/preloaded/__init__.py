"""Starts Python programs as forks of a process that has done their slow imports already.

Importing lfx takes about 10 s, and importing the worker's libraries 2 s. The tests would do that hundreds of times. So
a run has one *parent* for each, and a fork of it gets the program's arguments, variables, folder and open files, and
then runs the program's real code. `parent.py` is that process, and `forks.py` asks it for a fork.

The product starts its fork servers itself. `sitecustomize.py` hands those over, and is found through PYTHONPATH.
A test to which a new interpreter matters uses the fixture `fresh_python`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.harness.preloaded.forks import LFX, LIBRARIES, WANTED, conditions

_HERE = Path(__file__).parent
_PREFIX = "preloaded-"
# Nothing here may read a setting on import. lfx's parent holds none of our code, so it can serve a release's too.
_MODULES = {
    LFX: ["lfx.custom", "lfx.graph", "lfx.io", "pydantic_settings", "psutil", "redis"],
    LIBRARIES: [
        *("flow_assembler.assembly", "flow_assembler.client.asynchronous", "flow_assembler.runtime.running.restore"),
        *("psutil", "pathspec", "typer", "rich.console", "rich.progress", "rich.table"),
        *("celery.apps.worker", "celery.bin.celery", "celery.concurrency.prefork", "kombu.transport.redis"),
    ],
}


@contextmanager
def parents():
    """For all processes that start from here on. A parent imports nothing until it is first asked for a fork."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX, dir="/tmp")))
        shutil.copy(_HERE / "sitecustomize.py", home)
        shutil.copy(_HERE / "forks.py", home / "preloaded_forks.py")
        os.environ["PYTHONPATH"] = os.pathsep.join([*_python_path(), str(home)])
        for name, modules in _MODULES.items():
            (home / f"{name}.json").write_text(json.dumps(conditions(name, os.environ)))
            with socket.create_server(str(home / name), family=socket.AF_UNIX) as listener:
                command = [sys.executable, "-P", _HERE / "parent.py", str(listener.fileno()), *modules]
                options = {"stdin": subprocess.PIPE, "pass_fds": [listener.fileno()], "start_new_session": True}
                # As in a fork server, and for the same reason: threads do not survive a fork.
                env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
                stack.enter_context(subprocess.Popen(command, cwd=home, env=env, **options))
        yield


def home():
    """The folder with the parents' sockets, if programs are to be forked."""
    return next((Path(each) for each in _python_path() if Path(each).name.startswith(_PREFIX)), None)


def python_path_without_parents():
    return os.pathsep.join(each for each in _python_path() if Path(each) != home())


def python_path_with(folder):
    return os.pathsep.join([str(folder), *filter(None, [str(home() or "")])])


def wanting(parent):
    """The variable that makes a new interpreter hand its program over to this parent."""
    return {WANTED: parent}


def _python_path():
    return list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
