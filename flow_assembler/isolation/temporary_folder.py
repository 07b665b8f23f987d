"""A child's own temporary folder: what it holds, and its removal. A flow chose the contents, so nothing recurses."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.settings import MIB, Settings, env_name

_SMALLEST_FILE = 4096  # So that the limit bounds their number too.

Contents = dict[str, tuple[int, int]]  # Each path's size and time of change.


def contents(folder: Path, limit: int) -> Contents | None:
    """None if that is more than the limit, or cannot be counted."""
    found: Contents = {}
    try:
        for path, about in _walk(str(folder)):
            found[path] = size, _ = max(about.st_size, _SMALLEST_FILE), about.st_mtime_ns
            if (limit := limit - size) < 0:
                return None
    except OSError:
        return None
    return found


def is_overfull(folder: Path, pid: int, limit: int) -> bool:
    """For the child's owner. It counts open files that have lost their names, too, where /proc shows them."""
    nameless = {}
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if link.readlink().is_relative_to(folder) and not (about := link.stat()).st_nlink:
                    nameless[about.st_ino] = about.st_size
    limit -= sum(nameless.values())
    return limit < 0 or contents(folder, limit) is None


def overfull(settings: Settings) -> DiagnosticDraft:
    return DiagnosticDraft(
        code="temporary-folder-full",
        cause=f"wrote more than {settings.child_disk_bytes / MIB:g} MiB of temporary files while being constructed",
        hint=f"Move the writing into an output's method, or raise {env_name('child_disk_bytes')}.",
        field="code",
    )


def remove(folder: Path) -> None:
    """Before Python 3.13, `shutil.rmtree` recurses."""
    subprocess.run(["rm", "-rf", "--", folder], stderr=subprocess.DEVNULL, check=False)


def _walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    pending = [folder]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
