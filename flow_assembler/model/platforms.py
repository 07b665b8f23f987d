"""What Windows cannot do for us: fork, and pass files over a Unix socket."""

import sys

from flow_assembler.model.errors import UnsupportedPlatformError


def refuse_on_windows(what: str, instead: str) -> None:
    if sys.platform == "win32":
        raise UnsupportedPlatformError(f"{what} needs Linux, macOS or WSL. {instead}")
