"""A program written against a release keeps working. If this fails, mend the code and leave the recording."""

import pkgutil

import pytest

from tests.harness.processes import ROOT
from tests.promises.releases import COMMITS, RECORDED, run_program


def broken_promises(released, today):
    """A released fact must still hold, except that a demand may be dropped. No demand may be added."""
    subjects = {fact.partition(": ")[0] for fact in released}
    lost = [fact for fact in released - today if ": requires " not in fact and not fact.startswith("import: ")]
    demanded = [fact for fact in today - released if ": requires " in fact and fact.partition(": ")[0] in subjects]
    return sorted(f"no longer true: {fact}" for fact in lost) + sorted(f"new: {fact}" for fact in demanded)


def recorded_facts(commit):
    return set((RECORDED / commit / "interface.txt").read_text().splitlines())


def test_the_released_interface_still_holds(served, shared_worker):
    today = set(run_program(ROOT, "describe_interface", shared_worker.port, redis_url=served.url))
    assert COMMITS
    broken = [f"{commit}: {each}" for commit in COMMITS for each in broken_promises(recorded_facts(commit), today)]
    assert not broken, "\n".join(broken)


def test_what_the_released_manual_imports_is_there(commit):
    paths = [fact.removeprefix("import: ") for fact in recorded_facts(commit) if fact.startswith("import: ")]
    assert paths
    assert all(map(pkgutil.resolve_name, paths))


@pytest.mark.parametrize(
    ("today", "is_broken"),
    [
        ({"f(): takes a at position 0", "f(): requires a", "f(): takes b by name", "g(): requires c"}, False),
        ({"f(): takes a at position 0", "f(): a is None unless given"}, False),
        ({"f(): takes a at position 1", "f(): requires a"}, True),
        ({"f(): takes a at position 0", "f(): requires a", "f(): requires b"}, True),
        (set(), True),
    ],
)
def test_only_additions_pass(today, is_broken):
    assert bool(broken_promises({"f(): takes a at position 0", "f(): requires a"}, today)) == is_broken
