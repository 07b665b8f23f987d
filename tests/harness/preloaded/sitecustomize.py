"""Runs first in each Python that a test starts. It hands over a fork server, and any program that asks for it."""

import os
import sys

parent = os.environ.pop("PRELOADED_PARENT", None)
if "flow_assembler.isolation.fork_server_main" in sys.orig_argv:
    parent = "lfx"
if parent:
    import preloaded_forks

    home = __file__.rpartition(os.sep)[0]
    if preloaded_forks.can_fork(home, parent, os.environ):
        preloaded_forks.hand_over(home, parent)
