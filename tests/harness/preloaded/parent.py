"""Imports some modules, and then runs a Python program in a fork for whoever connects. It ends with its input.

Usage: parent.py LISTENING_DESCRIPTOR MODULE...
"""

import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import types
from contextlib import suppress
from importlib import import_module, invalidate_caches
from pathlib import Path


def serve(listener, modules):
    """Returns only in a fork, with what it is to run."""
    inherited = dict(os.environ)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if modules:
            gc.disable()
            while modules:
                import_module(modules.pop(0))
            gc.freeze()
            gc.enable()
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            return watch_a_fork(connection, dict(os.environ.items() - inherited.items()))
        connection.close()
        reap()
    reap()
    os._exit(0)


def reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def watch_a_fork(connection, set_by_modules):
    """This process stays behind, to report the fork's id and then its exit status."""
    _, files, _, _ = socket.recv_fds(connection, 1, 64)
    with connection.makefile("rb") as lines:
        request = json.loads(lines.readline() or os._exit(0))
    if (pid := os.fork()) == 0:
        connection.close()
        take_files(dict(zip(request["files"], files, strict=True)))
        return request | {"env": set_by_modules | request["env"]}
    for fd in files:
        os.close(fd)

    def kill_when_abandoned():
        with suppress(OSError):
            connection.recv(1)
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)

    with suppress(OSError):
        connection.sendall(b"%8d" % pid)
    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        connection.sendall(b"%8d" % status)
    os._exit(0)


def take_files(files):
    out_of_the_way = {target: fcntl.fcntl(fd, fcntl.F_DUPFD, 256) for target, fd in files.items()}
    for fd in files.values():
        os.close(fd)
    for target, fd in out_of_the_way.items():
        os.dup2(fd, target)
        os.close(fd)
    # The old streams remember whether the parent's were terminals, and whether they could seek.
    for fd, (name, mode) in enumerate({"stdin": "r", "stdout": "w", "stderr": "w"}.items()):
        old = getattr(sys, name)
        stream = open(fd, mode, 1 if fd == 2 else -1, old.encoding, old.errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def run(arguments, cwd, env, path, **_):
    """As `python` would, given a script, `-m` or `-c`, after an optional `-P`."""
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.path[:] = path or sys.path
    sys.orig_argv = [sys.executable, *arguments]
    is_path_safe = arguments[0] == "-P"
    first, *rest = arguments[is_path_safe:]
    if not is_path_safe:
        sys.path.insert(0, {"-c": "", "-m": cwd}.get(first, str(Path(first).resolve().parent)))
    invalidate_caches()
    if first == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(rest[0], vars(main))
    else:
        sys.argv = [first, *rest]
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    run(**serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:]))
