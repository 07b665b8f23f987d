"""A Redis for one user on one machine. It runs while any command uses it, and keeps its data on disk.

Each user holds a shared lock on one file. `redis_keeper` owns the server, and stops it when it can lock that file
alone. So the server goes with its last user, however that one ends.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from flow_assembler.model.errors import RedisUnavailableError, SettingsError
from flow_assembler.settings import Settings, env_name
from flow_assembler.store.redis.address import private_folder, private_socket
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.redis.operations import Deadline, ask

if sys.platform != "win32":  # There, `private_folder` refuses before anything is locked.
    import fcntl

INSTALL_HINT = f"Install Redis 7 or later (Debian: `apt install redis-server`), or set {env_name('redis_url')}."

_START_SECONDS = 20
_LOADING_SECONDS = 120


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def is_running(settings: Settings) -> bool:
    path = private_socket(settings)
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def private_redis(settings: Settings) -> Iterator[None]:
    folder = private_folder(settings)
    for each in {folder, private_socket(settings).parent}:
        _make_private(each)
    # A lock of this kind is not passed on by a fork, so a pool process holds none.
    with (folder / "users.lock").open("a+b") as users:
        fcntl.lockf(users, fcntl.LOCK_SH)
        with (folder / "start.lock").open("ab") as starting:
            fcntl.lockf(starting, fcntl.LOCK_EX)
            if not is_running(settings):
                _start(settings, folder)
        try:
            _await_loading(settings)
            yield
        finally:
            _leave(users, settings)


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError(0, "it belongs to another user")
        folder.chmod(0o700)
    except OSError as error:
        raise SettingsError(f"Cannot use {folder}: {error.strerror}. Set {env_name('state_dir')}.") from None


def _start(settings: Settings, folder: Path) -> None:
    if not (program := server_program()):
        raise RedisUnavailableError(f"No Redis server is installed. {INSTALL_HINT}")
    server = [program, "--port", "0", "--unixsocket", str(private_socket(settings)), "--unixsocketperm", "700"]
    server += ["--appendonly", "yes", "--save", ""]
    log_path = folder / "redis.log"
    with log_path.open("wb") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("redis_keeper.py"), *server],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    deadline = Deadline(_START_SECONDS)
    while not is_running(settings):
        if keeper.poll() is not None or deadline.has_passed:
            raise RedisUnavailableError(f"The private Redis did not start. See {log_path}.")
        time.sleep(0.01)


def _await_loading(settings: Settings) -> None:
    """Redis listens before it has read its files."""
    with closing(Connection(settings)) as connection:
        connection.run(ask(("PING",), until=Deadline(_LOADING_SECONDS)))


def _leave(users: IO[bytes], settings: Settings) -> None:
    """The last user waits until the server has written its files and gone."""
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.lockf(users, fcntl.LOCK_UN)
        deadline = Deadline(3)
        while is_running(settings) and not deadline.has_passed:
            time.sleep(0.01)
