"""Asks a parent for a fork. Every handed-over program pays for this module's imports, so they are few."""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

LFX, LIBRARIES = "lfx", "libraries"
WANTED = "PRELOADED_PARENT"


def conditions(parent, env):
    """What a fork cannot change, since the interpreter or the parent's modules have read it already."""
    names = [name for name in env if name.startswith(("PYTHON", "LC_", "LANG" if parent == LFX else "LANGUAGE"))]
    free = ("PYTHONPATH", "PYTHONUSERBASE") if parent == LFX else ()  # A fork is given the program's `sys.path`.
    fixed = {name: env.get(name) for name in [*names, "LANG"] if name not in free}
    return fixed | {"prefix": sys.prefix}


def can_fork(home, parent, env):
    return home is not None and json.loads(Path(home, f"{parent}.json").read_text()) == conditions(parent, env)


class Fork:
    """Has what the tests use of `subprocess.Popen`. The fork is killed if this process ends first."""

    def __init__(self, address, arguments, cwd, env, files, path=None):
        """`arguments` are those of `python`. `files` maps the fork's descriptors to this process's."""
        self.returncode = None
        self._arguments = arguments
        self._parent = socket.socket(socket.AF_UNIX)
        self._parent.connect(str(address))
        socket.send_fds(self._parent, [b"F"], list(files.values()))
        request = {"arguments": arguments, "cwd": str(cwd), "env": dict(env), "files": list(files), "path": path}
        self._parent.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._number()

    def wait(self, timeout=None):
        if self.returncode is None:
            self._parent.settimeout(timeout)
            try:
                self.returncode = self._number()
            except (TimeoutError, BlockingIOError):
                raise TimeoutExpired(self._arguments, timeout) from None
            self._parent.close()
        return self.returncode

    def poll(self):
        with suppress(TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _number(self):
        said = self._parent.recv(8)
        assert said, "The preloaded parent has died."
        return int(said)


def hand_over(home, parent):
    """Runs this interpreter's program in a fork, passes signals on to it, and ends as it does."""
    files = [fd for fd in range(256) if _is_inherited(fd)]
    fork = Fork(Path(home, parent), sys.orig_argv[1:], Path.cwd(), os.environ, {fd: fd for fd in files}, sys.path)
    link = Path(home, str(os.getpid()))
    link.symlink_to(str(fork.pid))
    for fd in files:
        os.close(fd)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(fork.pid, number))
    status = fork.wait()
    link.unlink(missing_ok=True)
    if status < 0:
        with suppress(OSError):  # SIGKILL has no other handler.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def fork_of(home, pid):
    """The id of the process that runs this one's program, if it was handed over."""
    with suppress(FileNotFoundError):
        return home and int(str(Path(home, str(pid)).readlink()))


def _is_inherited(fd):
    with suppress(OSError):
        return os.get_inheritable(fd)
