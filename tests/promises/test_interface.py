"""A program that follows a release's manual keeps working, unless CHANGELOG.md lists the break.

If this fails, mend the code, or name what broke in the changelog, in backticks under a heading about upgrading or
breaks. Leave the recording.
"""

import pkgutil
import re

import pytest

from tests.harness.processes import ROOT
from tests.promises.releases import RECORDED, run_program

# Where a fact has the name that it is about. The first that matches counts.
_NAMES = (
    r"^metric flow_assembler_\w+: has the label (?:\w+=)?(\S+)$",
    r"^metric flow_assembler_(\w+?)(?:_bucket|_count|_sum)?:",
    r"^(?:diagnostic code|log action|route|import): (?:[\w.]+:)?(\S+)",
    r": (?:exports|has the task|has(?! the| its)|takes(?! any| argument)|requires|prints) (?:\w+\.)*(\S+)",
    r": (\S+) (?:holds|is|may be) ",
    r"([\w-]+)(?:\(\)| --json)?: ",
)
# Options that these commands hid. The manual shows the same spellings, but for other commands.
_HIDDEN = r"flow-assembler (check: (takes )?--tenant|jobs: (takes )?--all-tenants) "


def names_in(fact):
    """What the fact is about, after the function that it belongs to, if there is one."""
    name = next(found[1] for pattern in _NAMES if (found := re.search(pattern, fact)))
    return [*re.findall(r"^[\w.]*?(\w+)\(\):", fact), name]


def shows(code, name):
    return bool(re.search(rf"(?<![\w-])(?:flow_assembler_|langflow_)?{re.escape(name)}(?![\w-])", code, re.IGNORECASE))


def code_in(markdown):
    return " ".join(re.findall(r"```.*?```|`[^`]+`", markdown, re.DOTALL))


def manual_of(tree):
    pages = [tree / "README.md", *tree.glob("docs/**/*.md")]
    whole = [*tree.glob("docs/schemas/*.json"), *tree.glob("examples/*.py")]
    return " ".join([*(code_in(page.read_text()) for page in pages), *(file.read_text() for file in whole)])


def listed_breaks(changelog):
    sections = re.split(r"^(?=#+ )", changelog, flags=re.MULTILINE)
    return " ".join(code_in(each) for each in sections if re.match(r"#.*(upgrad|break)", each, re.IGNORECASE))


def broken_promises(released, today, manual, breaks):
    """A released fact must still hold, except that a demand may be dropped. No demand may be added."""

    def is_promised(fact):
        is_documented = fact.startswith("raw ") or all(shows(manual, name) for name in names_in(fact))
        return is_documented and not re.match(_HIDDEN, fact) and not shows(breaks, names_in(fact)[-1])

    subjects = {fact.partition(": ")[0] for fact in released}
    lost = [fact for fact in released - today if ": requires " not in fact and not fact.startswith("import: ")]
    demanded = [fact for fact in today - released if ": requires " in fact and fact.partition(": ")[0] in subjects]
    return sorted(
        [f"no longer true: {fact}" for fact in lost if is_promised(fact)]
        + [f"new: {fact}" for fact in demanded if not shows(breaks, names_in(fact)[-1])]
    )


def recorded_facts(commit):
    return set((RECORDED / commit / "interface.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def today(shared_servers):
    server, worker = shared_servers
    server.redis.delete(*(f"flow-assembler:results:{name}" for name in ("assembled", "failed", "dead")))
    return set(run_program(ROOT, "describe_interface", worker.port, redis_url=server.url))


def test_the_released_interface_still_holds(commit, released_tree, today):
    breaks = listed_breaks("".join(file.read_text() for file in ROOT.glob("CHANGELOG.md")))
    broken = broken_promises(recorded_facts(commit), today, manual_of(released_tree), breaks)
    assert not broken, "\n".join(broken)


def test_what_the_released_manual_imports_is_there(commit):
    paths = [fact.removeprefix("import: ") for fact in recorded_facts(commit) if fact.startswith("import: ")]
    assert paths
    assert all(map(pkgutil.resolve_name, paths))


def test_most_of_a_release_counts_as_documented(commit, released_tree):
    facts = {fact for fact in recorded_facts(commit) if ": requires " not in fact}
    assert len(broken_promises(facts, set(), manual_of(released_tree), "")) > 0.7 * len(facts)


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
    assert bool(broken_promises({"f(): takes a at position 0", "f(): requires a"}, today, "f(a)", "")) == is_broken


@pytest.mark.parametrize(
    ("fact", "changelog", "is_broken"),
    [
        ("Settings: sandbox is 'off' unless given", "", True),
        ("Settings: sandbox is 'off' unless given", "## Upgrading\nSet `FLOW_ASSEMBLER_SANDBOX=off`.", False),
        ("Settings: sandbox is 'off' unless given", "## Upgrading\nThe sandbox.\n## Added\n`sandbox`", True),
        ("Outcome: has judge", "", False),
        ("Outcome.judge(): takes graph by name", "", False),
        ("Client.get(): takes tenant by name", "## Breaks\n`get` is quicker.", True),
    ],
)
def test_a_fact_may_go_if_it_is_undocumented_or_the_changelog_names_it(fact, changelog, is_broken):
    manual = code_in("`FLOW_ASSEMBLER_SANDBOX` and `client.get(tenant=).graph` judge an `Outcome`.")
    assert bool(broken_promises({fact}, set(), manual, listed_breaks(changelog))) == is_broken
