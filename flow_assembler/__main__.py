"""Starts the command line, which lives in the `worker` package."""

import gc
import sys
from importlib import import_module
from pathlib import Path

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # The user's folder may be on the path, with a `tasks.py` or `worker.py` of its own. Ours lie beside this package.
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    try:
        for package in ("tasks", "worker"):
            import_module(package)
    finally:
        del sys.path[0]
    # Most of what a command allocates is modules, which live as long as it does.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        import_module("worker.cli").main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
