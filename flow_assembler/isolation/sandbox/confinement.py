"""The sandbox itself: prepared once in the fork server, and entered by each child. Only Linux can import this."""

import ctypes
import os
import pwd
import sys
from contextlib import suppress
from pathlib import Path

import landlockpy
import seccompy
from landlockpy import AccessFS, Ruleset, Scope

from flow_assembler.isolation.sandbox import paths, system_calls
from flow_assembler.settings import Settings

_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
_READ_FOLDER = _READ_FILE | AccessFS.READ_DIR
_DISCARD = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_NEVER_MADE = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.MAKE_SOCK
_CAPABILITY_VERSION = 0x20080522


class Sandbox:
    def __init__(self, settings: Settings) -> None:
        self._abi = landlockpy.abi_version()
        self.readable = paths.readable(settings)
        self._rights = dict.fromkeys(paths.listable(), AccessFS.READ_DIR)
        self._rights |= {path: _READ_FOLDER if path.is_dir() else _READ_FILE for path in self.readable}
        self._rights[Path(os.devnull)] = _DISCARD
        self._filter = system_calls.common_filter(self._abi)
        _ = self._filter.program  # Compiled once, for all children.
        seccompy.supported()  # It looks for the C library, which each child would otherwise do with `ldconfig`.
        self._account = _own_account()

    def enter(self, folder: Path, channel_fd: int) -> None:
        """For good, and for all that this process starts."""
        if len(list(Path("/proc/self/task").iterdir())) > 1:
            raise RuntimeError("A library has started a thread since the fork, and that would stay unconfined.")
        os.chdir(folder)
        os.environ |= {"HOME": str(folder), "PYTHON_DOTENV_DISABLED": "1"}
        # Harmless questions get their answers, although the list of all users cannot be read.
        os.environ.setdefault("USER", self._account.pw_name)
        pwd.getpwuid = {self._account.pw_uid: self._account}.__getitem__
        sys.dont_write_bytecode = True
        _disown_files(keep={0, 1, 2, channel_fd})
        # Never closed: the rule is tied to an inode, which /proc would otherwise forget and make anew.
        os.open("/proc/self", os.O_PATH)
        handled = landlockpy.fs_for_abi(self._abi)
        scoped = landlockpy.scope_for_abi(self._abi) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        with Ruleset(handled_fs=handled, handled_net=landlockpy.net_for_abi(self._abi), scoped=scoped) as rules:
            for path, rights in self._rights.items():
                with suppress(OSError):  # It has gone since the fork server started, and so stays forbidden.
                    rules.allow_path(path, rights)
            rules.allow_path("/proc/self", AccessFS.READ_FILE | AccessFS.READ_DIR)
            rules.allow_path(folder, handled & ~_NEVER_MADE)
            rules.restrict()
        _drop_capabilities()
        for each in filter(None, (system_calls.own_filter(self._abi), self._filter)):
            each.load()


def _own_account() -> pwd.struct_passwd:
    with suppress(KeyError):  # A container's user may be a bare number.
        return pwd.getpwuid(os.getuid())
    return pwd.struct_passwd((str(os.getuid()), "x", os.getuid(), os.getgid(), "", "/", "/bin/sh"))


def _disown_files(keep: set[int]) -> None:
    """What a library opened in the fork server is past Landlock's checks. Its number stays taken, for that library."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - keep - {nothing}:
        os.dup2(nothing, fd, inheritable=False)
    os.close(nothing)


def _drop_capabilities() -> None:
    """A worker may run as root."""
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "Capabilities cannot be dropped")
