"""`check` on an old estate: a baseline, ignores for single flows, and keys that were left in a file."""

import json

import pytest

from tests.harness.commands import lines, write
from tests.support.builder import edge, field, flow, group, node, proxied
from tests.support.installed import starter_flows
from tests.worker.cli.test_gate import CANNOT_RUN, REJECTED, WARNED

KEY = "sk-left-1a2b3c4d5e6f"
IN_FILES = {"literal-secret": flow([node("A-1", fields={"key": field(KEY, password=True)})])}


def found_in(done):
    return {each["origin"]: [found["code"] for found in each["diagnostics"]] for each in lines(done)}


def test_only_what_is_not_in_the_baseline_fails(tmp_path, check):
    for name, saved in {"a": REJECTED, "b": CANNOT_RUN, "c": WARNED}.items():
        write(tmp_path / f"flows/{name}.json", saved)
    gate = ("--strict", "--baseline", "flows/known.json", "flows")
    assert check(*gate).returncode == 2
    assert check(*gate, "--write-baseline").returncode == 0
    assert check("--strict", "--baseline", "known.json", ".", cwd=tmp_path / "flows").returncode == 0

    write(tmp_path / "flows/a.json", flow([node("A-1")], [edge("A-1", "Gone-1"), edge("A-1", "Gone-2")]))
    write(tmp_path / "flows/new.json", REJECTED)
    done = check(*gate, "--json")
    news = {"flows/a.json": ["unknown-vertex"], "flows/b.json": [], "flows/c.json": []}
    assert (done.returncode, found_in(done)) == (1, news | {"flows/new.json": ["unknown-vertex"]})
    assert "Gone-2" in lines(done)[0]["diagnostics"][0]["message"]


def test_a_baseline_that_is_written_for_some_flows_keeps_the_others_and_tells_of_what_is_mended(tmp_path, check):
    (tmp_path / "pyproject.toml").write_text('[tool.flow-assembler]\nbaseline = "known.json"')
    for name in "ab":
        write(tmp_path / f"{name}.json", REJECTED)
    check("--write-baseline", ".")
    write(tmp_path / "a.json", flow([node("A-1")]))
    assert "lists 1 finding too many" in check(".").stderr
    check("--write-baseline", "a.json")
    assert json.loads((tmp_path / "known.json").read_text()) == {"b.json": ["unknown-vertex A-1 -> Gone-1"]}


def test_a_flow_of_a_collection_is_known_by_its_name(tmp_path, check):
    flows = [REJECTED | {"name": "Old"}, flow([node("A-1")], name="Fine")]
    write(tmp_path / "all.json", flows)
    check("--baseline", "known", "--write-baseline", "all.json")
    write(tmp_path / "all.json", flows[::-1])
    assert check("--baseline", "known", "all.json").returncode == 0


def test_a_file_that_cannot_be_read_is_never_known(check):
    assert check("--baseline", "known", "--write-baseline", "absent.json").returncode == 1


@pytest.mark.parametrize("text", ["", "[]", '{"a": 1}', "<<<<<<< HEAD"])
def test_a_damaged_baseline_is_refused(tmp_path, check, text):
    (tmp_path / "known").write_text(text)
    done = check("--baseline", "known", write(tmp_path / "a.json", WARNED))
    assert (done.returncode, "is no baseline" in done.stderr) == (2, True)


def test_a_code_is_ignored_in_single_flows(tmp_path, check):
    ignores = '"old/" = ["unknown-vertex"]\n"all.json#Draft" = ["unknown-vertex"]'
    (tmp_path / "pyproject.toml").write_text(f"[tool.flow-assembler.per-flow-ignores]\n{ignores}")
    for name, saved in {"old/a": REJECTED, "b": REJECTED, "all": [REJECTED | {"name": "Draft"}, REJECTED]}.items():
        write(tmp_path / f"{name}.json", saved)
    left = {origin for origin, codes in found_in(check("--json", ".")).items() if codes}
    assert left == {"b.json", "all.json#2"}


@pytest.mark.parametrize("code", IN_FILES)
def test_a_key_in_a_file_is_warned_of_at_its_line_and_never_shown(tmp_path, check, code):
    (tmp_path / "a.json").write_text(text := json.dumps(IN_FILES[code], indent=1))
    done = check("--format", "github", "a.json")
    (line,) = (number for number, line in enumerate(text.splitlines(), 1) if KEY in line)
    assert (done.returncode, check("--strict", "a.json").returncode) == (0, 1)
    assert f"::warning file=a.json,line={line}," in done.stdout
    assert (f"title={code}" in done.stdout, KEY in done.stdout) == (True, False)


@pytest.mark.parametrize(
    ("saved", "is_literal"),
    [
        (field("hunter2", password=True), True),
        (field(KEY, _input_type="SecretStrInput", show=False), True),
        (field(KEY * 3, password=True, load_from_db=True), True),
        (field("postgresql://me:hunter2@db/x", password=True), True),
        (field("my_variable", password=True, load_from_db=True), False),
        *((field(text, password=True), False) for text in ("", None, "OPENAI_API_KEY", "${KEY}", "<your key>")),
        (field(KEY), False),
    ],
)
def test_what_counts_as_a_key(tmp_path, check, saved, is_literal):
    write(tmp_path / "a.json", flow([node("A-1", fields={"key": saved})]))
    assert ("literal-secret" in found_in(check("--json", "a.json"))["a.json"]) == is_literal


def test_a_key_in_a_groups_field_counts(tmp_path, check):
    member = node("A-1", fields={"key": field(password=True)})
    write(
        tmp_path / "a.json", flow([group("Box-g", [member], fields={"k": proxied("A-1", "key", KEY, password=True)})])
    )
    assert found_in(check("--json", "a.json")) == {"a.json": ["literal-secret"]}


def test_no_starter_flow_holds_a_key(tmp_path, check):
    for name, data in starter_flows().items():
        (tmp_path / f"{name}.json").write_bytes(data)
    assert not [codes for codes in found_in(check("--json", ".")).values() if "literal-secret" in codes]
