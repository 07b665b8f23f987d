"""Makes our code, and only ours, see macOS or Windows. Libraries see the real system, or they could not run.

It becomes the `sitecustomize` of each Python that a test starts, and `SIMULATED_SYSTEM` names the system. To our code:

- `sys.platform` is that system's;
- the modules and names that it lacks are missing, and so are `/proc` and `/sys`;
- on Windows, opening a text file without naming its encoding is an error, since it would not be UTF-8 there.

On macOS billiard spawns its pool processes, as it does there.
"""

import builtins
import errno
import os
import select
import signal
import socket
import sys
import time
import warnings

SYSTEM = os.environ["SIMULATED_SYSTEM"]
_OURS = ("flow_assembler", "tasks", "worker")
# These only pass a path on.
_GO_BETWEENS = ("pathlib", "os", "glob", "shutil", __name__)

_LINUX_MODULES = {"landlock", "py_landlock", "pyseccomp", "seccomp", "prctl"}
_POSIX_MODULES = {"fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "syslog"}
_LINUX_NAMES = {
    os: "O_PATH O_TMPFILE P_PIDFD pidfd_open memfd_create eventfd pipe2 sched_getaffinity sched_setaffinity waitid "
    "getresuid getxattr posix_fallocate splice unshare",
    select: "epoll POLLRDHUP",
    signal: "pidfd_send_signal sigtimedwait sigwaitinfo SIGRTMIN SIGPWR",
    socket: "SO_PEERCRED SO_PASSCRED SOCK_CLOEXEC TCP_USER_TIMEOUT TCP_QUICKACK",
    time: "CLOCK_BOOTTIME pthread_getcpuclockid",
}
_POSIX_NAMES = {
    os: "fork register_at_fork getuid geteuid getgid killpg setsid setpgid getpgid uname nice wait4 WNOHANG O_CLOEXEC "
    "O_NOFOLLOW O_NONBLOCK chown mkfifo sysconf statvfs getloadavg",
    select: "poll",
    signal: "SIGKILL SIGHUP SIGALRM SIGPIPE SIGCHLD SIGUSR1 SIGSTOP SIGQUIT alarm setitimer pthread_sigmask",
    socket: "AF_UNIX send_fds recv_fds",
    time: "clock_gettime tzset",
}
_MISSING_MODULES = _LINUX_MODULES | (_POSIX_MODULES if SYSTEM == "win32" else set())
_MISSING_NAMES = [_LINUX_NAMES, _POSIX_NAMES if SYSTEM == "win32" else {socket: "TCP_KEEPIDLE"}]


def _is_asked_by_ours():
    frame = sys._getframe(1)
    while frame:
        spec = frame.f_globals.get("__spec__")
        package = (spec.name if spec else frame.f_globals.get("__name__", "")).partition(".")[0]
        if package not in _GO_BETWEENS:
            return package in _OURS
        frame = frame.f_back
    return False


class _Platform(str):
    __hash__ = str.__hash__

    def _seen(self):
        return SYSTEM if _is_asked_by_ours() else str.__str__(self)

    def __eq__(self, other):
        return self._seen() == other

    def __ne__(self, other):
        return self._seen() != other

    def startswith(self, *arguments):
        return self._seen().startswith(*arguments)


def _hide(module, names):
    def only_for_others(name):
        def get(_module):
            if name not in vars(module) or _is_asked_by_ours():
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r} on {SYSTEM}")
            return vars(module)[name]

        return property(get, lambda _module, value: vars(module).update({name: value}))

    module.__class__ = type("module", (type(module),), {name: only_for_others(name) for name in names.split()})


def _import(name, *arguments, real=builtins.__import__, **options):
    if name in _MISSING_MODULES and _is_asked_by_ours():
        raise ModuleNotFoundError(f"No module named {name!r} on {SYSTEM}", name=name)
    return real(name, *arguments, **options)


def _audit(event, arguments):
    is_path = event in ("open", "os.listdir", "os.scandir") and not isinstance(arguments[0], int | None)
    if is_path and os.fsdecode(arguments[0]).startswith(("/proc/", "/sys/")) and _is_asked_by_ours():
        raise FileNotFoundError(errno.ENOENT, f"No such file or directory on {SYSTEM}", arguments[0])


sys.platform = _Platform(sys.platform)
builtins.__import__ = _import
sys.addaudithook(_audit)
for missing in _MISSING_NAMES:
    for module, names in missing.items():
        _hide(module, names)
if SYSTEM == "win32":  # With PYTHONWARNDEFAULTENCODING.
    warnings.filterwarnings("ignore", category=EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module=rf"({'|'.join(_OURS)})\b")
else:
    from billiard import context

    # Its default, since a spawned process refuses to be told a second time.
    context._default_context._default_context = context._concrete_contexts["spawn"]
