"""Runs the server given as arguments until the last user has gone. See `private_redis`.

It is started by its path and uses the standard library alone, so that it stays small.
"""

import fcntl
import subprocess
import sys
import threading
import time
from pathlib import Path


def keep(command: list[str]) -> None:
    with Path("users.lock").open("a+b") as users:
        # Once this has the lock, a newcomer waits for the server to be gone and then starts another.
        last_user = threading.Thread(target=fcntl.lockf, args=(users, fcntl.LOCK_EX), daemon=True)
        last_user.start()
        while True:
            server, started = subprocess.Popen(command), time.monotonic()
            while last_user.is_alive() and server.poll() is None:
                last_user.join(0.2)
            server.terminate()
            # A server that fails at once would fail again. One that was killed is started again for its users.
            has_failed = server.wait() > 0 and time.monotonic() - started < 5
            if has_failed or not last_user.is_alive():
                return


if __name__ == "__main__":
    keep(sys.argv[1:])
