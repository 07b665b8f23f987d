"""Children's share of a container's memory. tests/image runs the same under a real limit."""

import pytest

from flow_assembler import Settings, SettingsError
from flow_assembler.settings import MIB
from worker.broker.memory import container_limit, fit_children

GIB = 1024 * MIB
NO_LIMIT_IN_VERSION_1 = 2**63 - 4096


@pytest.mark.parametrize(
    ("memberships", "files", "limit"),
    [
        ("0::/", {"memory.max": GIB}, GIB),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a:b/c", {"a:b/memory.max": GIB, "a:b/c/memory.max": "max", "other/memory.max": 1}, GIB),
        ("0::/a/b", {"a/memory.max": 2 * GIB, "a/b/memory.max": GIB}, GIB),
        ("5:cpu:/x\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": GIB}, GIB),
        (None, {}, None),
    ],
)
def test_the_limit_is_the_lowest_of_the_groups_that_hold_the_process(tmp_path, memberships, files, limit):
    texts = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (texts | ({"proc/self/cgroup": memberships} if memberships else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert container_limit(tmp_path) == limit


@pytest.mark.parametrize("limit", [None, NO_LIMIT_IN_VERSION_1, 16 * GIB])
def test_children_keep_their_default_where_it_fits(limit):
    assert fit_children(Settings(), 3, limit).child_memory_bytes == 2 * GIB


@pytest.mark.parametrize("processes", [2, 3, 8])
def test_children_share_what_the_worker_leaves_of_the_limit(processes):
    each = fit_children(Settings(), processes, 3 * GIB).child_memory_bytes
    assert each * processes == pytest.approx(3 * GIB - 512 * MIB - processes * 192 * MIB, abs=processes)


def test_a_size_that_was_set_is_kept_or_refused():
    settings = Settings(child_memory_bytes=2 * GIB)
    assert fit_children(settings, 2, 4992 * MIB).child_memory_bytes == 2 * GIB
    with pytest.raises(SettingsError, match=r"2 of 2,048 MiB\) need 4,992 MiB.* is 3,072 MiB.*CHILD_MEMORY_BYTES"):
        fit_children(settings, 2, 3 * GIB)


def test_a_container_too_small_for_any_flow_is_refused():
    with pytest.raises(SettingsError, match=r"need 1,472 MiB.* is 1,024 MiB.*lower the concurrency"):
        fit_children(Settings(), 3, GIB)
