"""Keeps the sum of a worker's children within its container, since past that limit Kubernetes kills all of them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import MIB, Settings, env_name

# What a worker takes before any flow's code does: the main process and the fork server with lfx, and then each pool
# process with the pages of lfx that its child copies.
_SHARED_BYTES = 512 * MIB
_BYTES_PER_PROCESS = 192 * MIB
_SMALLEST_CHILD_BYTES = 128 * MIB  # What an ordinary flow's imports need.


def fit_children(settings: Settings, processes: int, limit: int | None) -> Settings:
    """Lowers the default of `child_memory_bytes` to each child's share. A value that was set is kept, or refused."""
    if limit is None:
        return settings
    share = (limit - _SHARED_BYTES) // processes - _BYTES_PER_PROCESS
    chosen = settings.if_set("child_memory_bytes")
    if (least := chosen or _SMALLEST_CHILD_BYTES) > share:
        needed = _SHARED_BYTES + processes * (_BYTES_PER_PROCESS + least)
        lower = f"lower {env_name('child_memory_bytes')} or the concurrency" if chosen else "lower the concurrency"
        raise SettingsError(
            f"This worker and its children ({processes} of {least // MIB:,} MiB) need {-(-needed // MIB):,} MiB, but "
            f"its container's memory limit is {limit // MIB:,} MiB. Raise that limit, or {lower}."
        )
    return settings.model_copy(update={"child_memory_bytes": min(settings.child_memory_bytes, share)})


def container_limit(root: Path = Path("/")) -> int | None:
    """The lowest limit of this process's control group and those above it, whether a container or systemd set it."""
    limits = []
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # The file is missing, or says `max`.
            limits.append(int(file.read_bytes()))
    return min(limits, default=None)


def _limit_files(root: Path) -> Iterator[Path]:
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        # A container may be told its group's path on the host, and yet have that group mounted as the top one.
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):  # Version 1.
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"
