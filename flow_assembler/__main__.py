"""Starts the command line, which lives in the `worker` package."""

import gc
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def import_own(name: str) -> Any:
    """`module:name` from our `worker`, although the user's folder may have a `tasks.py` or `worker.py` on the path."""
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    try:
        for package in ("tasks", "worker"):
            import_module(package)
    finally:
        del sys.path[0]
    return pkgutil.resolve_name(name)


def main() -> None:
    # Most of what a command allocates is modules, which live as long as it does.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        import_own("worker.cli:main")()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
