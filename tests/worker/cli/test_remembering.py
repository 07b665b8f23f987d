"""`check` and `fix` on many flows: in order on every core, and with no lfx the second time."""

import os
from functools import partial

import pytest

from flow_assembler import Settings
from flow_assembler.flows.files import read_flows
from flow_assembler.isolation.fork_server import ForkServer
from flow_assembler.model.outcomes import Outcome
from flow_assembler.store.cache import frames
from tests.harness import preloaded
from tests.harness.commands import call, lines, write
from tests.support.builder import CODE, chain, field, flow, node, running
from tests.worker.cli.test_gate import CANNOT_RUN, REJECTED
from worker.cli.checking import remembered
from worker.cli.checking.remembered import Remembered, Verdict

SECRETS = {"key": field("sk-kept-0a1b2c3d", password=True), "text": field("postgresql://me:hunter2@db")}
SLOW = chain(1, code=running("import time\ntime.sleep(0.3)"))


@pytest.fixture
def command(tmp_path):
    return partial(call, cwd=tmp_path, verdict_cache_dir=tmp_path / ".kept")


@pytest.fixture
def starts(monkeypatch):
    """For each time that a command starts the process which imports lfx, whether that imports ahead."""
    started, start = [], ForkServer.start
    monkeypatch.setattr(ForkServer, "start", lambda self, **how: (started.extend(how.values()), start(self, **how)))
    return started


def test_unchanged_flows_get_the_same_output_in_their_order_with_no_lfx_and_no_secret_is_kept(
    tmp_path, command, starts
):
    flows = [SLOW, flow([node("A-1", fields=SECRETS)]), REJECTED, CANNOT_RUN, chain(3)]
    for number, saved in enumerate(flows):
        write(tmp_path / f"{number}.json", saved)
    first = lines(command("check", "--json", "."))
    assert [each["origin"] for each in first] == [f"{number}.json" for number in range(5)]
    assert (lines(command("check", "--json", ".")), starts) == ([each | {"cached": True} for each in first], [False])
    kept = str([frames.unpack(path.read_bytes()) for path in (tmp_path / ".kept").iterdir()])
    assert ("undefined-name" in kept, "sk-kept" in kept, "hunter2" in kept) == (True, False, False)

    write(tmp_path / "0.json", chain(1))
    write(tmp_path / "4.json", chain(3) | {"name": "Renamed"})
    third = lines(command("check", "--json", "."))
    assert ([each["cached"] for each in third], third[4]["name"]) == ([False, True, True, True, True], "Renamed")


def test_only_a_command_with_many_flows_to_assemble_imports_ahead(tmp_path, command, starts):
    for number in range(20):
        write(tmp_path / f"{number:02}.json", flow([node(f"A-{number}")]))
    command("check", "--no-dry-run", ".")
    write(tmp_path / "19.json", chain(2))
    assert (command("check", "--no-dry-run", ".").returncode, starts) == (0, [True, False])


def test_what_changes_a_verdict_is_a_miss(tmp_path, command):
    def is_hit(*flags, **settings):
        return lines(command("check", "--json", "a.json", *flags, **settings))[0]["cached"]

    write(tmp_path / "a.json", chain(1))
    assert [is_hit(), is_hit("--strict")] == [False, True]
    assert [is_hit("--no-cache"), is_hit("--no-dry-run"), is_hit(allow_custom_components=False)] == [False] * 3


def test_a_rejection_for_a_variable_that_is_not_set_ends_when_it_is(tmp_path, command):
    write(tmp_path / "a.json", chain(1, code=running("import os\nteam = os.environ['TEAM_OF_MINE']")))
    checks = [lines(command("check", "--json", "a.json", env=env))[0] for env in ({}, {}, {"TEAM_OF_MINE": "a"})]
    assert [(each["status"], each["cached"]) for each in checks] == [
        ("rejected", False),
        ("rejected", True),
        ("assembled", False),
    ]


def test_fix_remembers_that_it_has_nothing_to_do(tmp_path, command, starts):
    write(tmp_path / "a.json", chain(1))
    assert (command("fix", "--json", ".").stdout, starts) == (command("fix", "--json", ".").stdout, [False])


def test_a_module_in_a_working_folder_is_looked_at_each_time(tmp_path, command, monkeypatch):
    monkeypatch.syspath_prepend(folder := tmp_path / "library")
    folder.mkdir()
    write(tmp_path / "a.json", chain(1, code=f"from helpers_of_mine import greet\n{CODE}"))
    statuses = []
    for text in ("greet = 1", "renamed = 1"):
        (folder / "helpers_of_mine.py").write_text(text)
        statuses += [command("check", "a.json", env={"PYTHONPATH": preloaded.python_path_with(folder)}).returncode]
    assert statuses == [0, 1]


@pytest.fixture
def files(tmp_path):
    return list(read_flows([write(tmp_path / "all.json", [chain(number) for number in range(1, 7)])]))


def opened(folder):
    return Remembered(Verdict, Settings(verdict_cache_dir=folder), is_on=True)


FINE = Verdict(outcome=Outcome(status="assembled"))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-3], lambda data: frames.pack([1])])
def test_a_damaged_verdict_is_a_miss(tmp_path, files, damage):
    with opened(tmp_path / "kept") as cache:
        cache.put(files[0], FINE)
        assert cache.get(files[0]).outcome == FINE.outcome
        (path,) = (tmp_path / "kept").iterdir()
        path.write_bytes(damage(path.read_bytes()))
        assert cache.get(files[0]) is None


def test_a_job_with_no_verdict_is_not_kept_and_a_folder_that_cannot_be_made_is_a_miss(tmp_path, files):
    for folder, verdict in (("kept", Verdict(outcome=Outcome(status="failed"))), ("all.json/kept", FINE)):
        with opened(tmp_path / folder) as cache:
            cache.put(files[0], verdict)
            assert cache.get(files[0]) is None


def test_the_verdicts_that_were_used_last_stay_within_the_bound(tmp_path, files, monkeypatch):
    monkeypatch.setattr(remembered, "MOST_BYTES", 2 * 4096)
    with opened(tmp_path / "kept") as cache, opened(tmp_path / "kept") as other:
        for file in files:
            cache.put(file, FINE)
        for path in (tmp_path / "kept").iterdir():
            os.utime(path, (0, 0))
        assert all(map(other.get, files[2:4]))
    assert [file.number for file in files if cache.get(file)] == [3, 4]
