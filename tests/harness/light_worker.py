"""The worker, but for one thing: it uses a fork server that is running already, and so never loads lfx.

Usage: light_worker.py FORK_SERVER_ADDRESS
"""

import sys
import tempfile
from pathlib import Path

from flow_assembler.__main__ import main
from worker.broker import services

SHARED = Path(sys.argv[-1])


class BorrowedForkServer:
    is_alive = True

    def __init__(self, _settings):
        self.address = Path(tempfile.mkdtemp(dir=SHARED.parent)) / "socket"  # The metrics go beside it.
        self.address.symlink_to(SHARED)

    def _leave_to_its_owner(self):
        pass

    start = ensure_ready = let_go = stop = _leave_to_its_owner


if __name__ == "__main__":
    services.ForkServer = BorrowedForkServer
    sys.argv[1:] = ["worker"]
    main()
