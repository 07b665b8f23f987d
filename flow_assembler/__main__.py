"""Starts the command line, which lives in the `worker` package."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    # The user's folder may be on the path, with a `tasks.py` or `worker.py` of its own. Ours lie beside this package.
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    try:
        for package in ("tasks", "worker"):
            import_module(package)
    finally:
        del sys.path[0]
    import_module("worker.cli").main()


if __name__ == "__main__":
    main()
