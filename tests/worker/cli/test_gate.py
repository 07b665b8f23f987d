"""`check` as a gate in CI: what it leaves out, and its formats."""

import gzip
import json
import re
import shlex
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import jsonschema
import pytest
import yaml

from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.outcomes import Outcome
from tests.harness.commands import call, lines, run, write
from tests.harness.processes import ROOT
from tests.support.builder import CODE, chain, edge, field, flow, node, running
from worker.cli.output.verdicts import verdict

WARNED = flow([node("A-1"), node("B-1")], [edge("A-1", "B-1", "txet")])
REJECTED = flow([node("A-1")], [edge("A-1", "Gone-1")])
CANNOT_RUN = chain(1, code=CODE.replace("return Message(", "return Mesage("))
SECRETS = {
    "key": field(None, password=True, required=True),
    "bound": field("", load_from_db=True, required=True),
    "database_url": field("", required=True),
    "address": field(None, required=True),
}
SARIF = json.loads(gzip.decompress((Path(__file__).parent / "data/sarif-2.1.0-rtm.5.json.gz").read_bytes()))


def origins(done):
    return [line["origin"] for line in lines(done)]


def test_an_ignored_warning_passes_strict_and_hides_no_other(tmp_path, check):
    write(tmp_path / "a.json", WARNED)
    assert check("--strict", "a.json").returncode == 1
    assert check("--strict", "--ignore", "edge-repaired", "a.json").returncode == 1
    done = check("--strict", "--ignore", "edge-repaired, unknown-input", "a.json")
    assert done.returncode == 0
    assert "1 ignored" in done.stdout
    assert "unknown-input" not in done.stdout


def test_an_ignored_error_passes_the_gate_and_leaves_the_status(tmp_path, check):
    write(tmp_path / "a.json", REJECTED)
    done = check("--ignore", "unknown-vertex", "--json", ".")
    assert [(line["status"], line["runnable"], line["diagnostics"]) for line in lines(done)] == [
        ("rejected", False, [])
    ]
    assert (done.returncode, "1 let through" in done.stderr) == (0, True)
    write(tmp_path / "b.json", flow([node("A-1"), {"id": "B-1"}], [edge("A-1", "Gone-1")]))
    assert check("--ignore", "unknown-vertex", ".").returncode == 1


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("package.json", ["flows/a.json", "flows/old/b.json", "flows/x.zip/c.json"]),
        ("old/", ["flows/a.json", "flows/package.json", "flows/x.zip/c.json", "flows/x.zip/package.json"]),
        ("flows/*.json", ["flows/old/b.json", "flows/x.zip/c.json", "flows/x.zip/package.json"]),
        ("./flows/x.zip", ["flows/a.json", "flows/old/b.json", "flows/package.json"]),
        ("{root}/flows/*.zip", ["flows/a.json", "flows/old/b.json", "flows/package.json"]),
    ],
)
def test_files_folders_and_zip_members_are_excluded(tmp_path, check, pattern, left):
    for name in ("a", "old/b", "package"):
        write(tmp_path / f"flows/{name}.json", chain())
    with zipfile.ZipFile(tmp_path / "flows/x.zip", "w") as archive:
        for name in ("c.json", "package.json"):
            archive.writestr(name, json.dumps(chain()))
    assert origins(check("flows", "--json", "--exclude", pattern.format(root=tmp_path))) == left


def test_a_named_file_may_be_excluded_but_a_folder_with_nothing_left_fails(tmp_path, check):
    write(tmp_path / "flows/package.json", {"name": "site"})
    assert "--exclude" in check("flows").stderr
    named = check("flows/package.json", "--exclude", "package.json")
    assert (named.returncode, "nothing was checked" in named.stderr) == (0, True)
    assert check("flows", "--exclude", "*.json").returncode == 1


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_nearest_table_counts_from_its_own_folder_and_flags_add_to_it(tmp_path, check, encoding, ending):
    table = ["[tool.flow-assembler]", "strict = true", 'ignore = ["unknown-vertex"]', 'exclude = ["flows/old"]']
    (tmp_path / "pyproject.toml").write_bytes(ending.join(table).encode(encoding))
    for name, saved in {"a": WARNED, "b": REJECTED, "old/c": {}}.items():
        write(tmp_path / f"flows/{name}.json", saved)
    (tmp_path / "flows/pyproject.toml").write_text("[another tool's fault")
    done = check(".", "--json", cwd=tmp_path / "flows")
    assert (done.returncode, origins(done)) == (1, ["a.json", "b.json"])
    assert check(".", "--ignore", "unknown-input", cwd=tmp_path / "flows").returncode == 0


@pytest.mark.parametrize(
    ("table", "arguments", "named"),
    [
        ("", ["--ignore", "unknown-inptu"], "Did you mean 'unknown-input'?"),
        ("", ["--exclude", "!"], "--exclude"),
        ('ignore = ["E501"]', [], "pyproject.toml: ignore: 'E501'"),
        ('ignore = "unknown-input"', [], "tool.flow-assembler.ignore"),
        ("exlude = []", [], "tool.flow-assembler.exlude"),
        ("ignore = [", [], "not valid TOML"),
    ],
)
def test_a_bad_rule_is_wrong_usage(tmp_path, check, table, arguments, named):
    (tmp_path / "pyproject.toml").write_text(f"[tool.flow-assembler]\n{table}")
    done = check("a.json", *arguments)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr


def test_notes_share_one_line_unless_asked_for():
    notes = [diagnose(code, "In full.") for code in ("component-updated", "component-migrated", "component-updated")]
    outcome = Outcome.from_diagnostics([*notes, diagnose("unknown-input", "A warning.")])
    assert [str(line) for line in verdict("a.json", outcome, notes=False)][1:] == [
        "  warning[unknown-input]: A warning.",
        "  3 notes: 1 component-migrated, 2 component-updated",
    ]
    assert sum("In full." in str(line) for line in verdict("a.json", outcome, notes=True)) == 3


def test_annotations_are_one_line_each_and_start_at_the_repository(tmp_path, check):
    odd = node(
        "A-1",
        display_name="100%\n::error::x",
        fields={"n": field("many", "bogus"), "key": field("hunter2", password=True)},
    )
    (folder := tmp_path / "flows").mkdir()
    text = json.dumps(flow([odd], [edge("A-1", "Gone-1")]), indent=2)
    (folder / "a,b:c.json").write_text(text)
    done = check(".", "--format", "github", cwd=folder, env={"GITHUB_WORKSPACE": str(tmp_path)})
    *annotations, summary = done.stdout.splitlines()
    pattern = r"::\w+ file=flows/a%2Cb%3Ac.json,line=(\d+),col=\d+,title=([\w-]+)::(.*)"
    found = {
        each[2]: (text.splitlines()[int(each[1]) - 1].strip(), each[3])
        for each in (re.fullmatch(pattern, line) for line in annotations)
    }
    assert found["unknown-vertex"][0] == '"target": "Gone-1",'
    assert found["invalid-field-type"][0] == '"value": "many",'
    assert "100%25\\n::error::x" in found["unknown-vertex"][1]
    assert (done.returncode, summary.endswith("1 rejected."), "hunter2" in done.stdout) == (1, True, False)


def test_sarif_fits_its_schema_for_every_kind_of_input(tmp_path, check):
    (tmp_path / "grüße 1.json").write_text(text := json.dumps(WARNED, indent=2))
    (tmp_path / "syntax.json").write_text('{\n"nodes": [],\n}')
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("a.json", json.dumps(REJECTED, indent=2))
    broken = ROOT / "examples/flows/broken.json"
    done = check(".", "absent.json", "-", broken, "--format", "sarif", stdin=json.dumps(REJECTED))
    log = json.loads(done.stdout)
    jsonschema.Draft4Validator(SARIF).validate(log)
    (run,) = log["runs"]
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {result["ruleId"] for result in run["results"]}
    found = {
        (unquote(where["artifactLocation"]["uri"]), where["region"]["startLine"], result["ruleId"], result["level"])
        for result in run["results"]
        if (where := result["locations"][0].get("physicalLocation"))
    }
    assert found > {
        ("grüße 1.json", text[: text.index('"target": ')].count("\n") + 1, "unknown-input", "warning"),
        ("syntax.json", 2, "invalid-json", "error"),
        ("x.zip", 1, "unknown-vertex", "error"),
        ("absent.json", 1, "unreadable-file", "error"),
    }
    assert f"file://{broken}" in {uri for uri, *_ in found}
    assert done.returncode == 1


def test_a_clean_run_still_gives_a_sarif_log_so_that_old_alerts_close(tmp_path, check):
    done = check(write(tmp_path / "a.json", chain()), "--format", "sarif")
    jsonschema.Draft4Validator(SARIF).validate(log := json.loads(done.stdout))
    assert (done.returncode, log["runs"][0]["results"]) == (0, [])


def test_a_flow_that_cannot_run_fails_with_an_error_in_each_format_and_keeps_its_status(tmp_path, check):
    write(tmp_path / "a.json", CANNOT_RUN)
    done = {form: check("a.json", "--format", form) for form in ("text", "json", "github", "sarif")}
    assert {each.returncode for each in done.values()} == {1}
    assert [(line["status"], line["runnable"]) for line in lines(done["json"])] == [("assembled", False)]
    assert done["github"].stdout.startswith("::error file=a.json")
    assert [each["level"] for each in json.loads(done["sarif"].stdout)["runs"][0]["results"]] == ["error"]


def test_only_ignoring_what_stops_the_run_lets_such_a_flow_through(tmp_path, check):
    nodes = [*CANNOT_RUN["data"]["nodes"], node("B-1")]
    write(tmp_path / "a.json", flow(nodes, [edge("Step-0", "B-1"), edge("Step-0", "B-1", "txet")]))
    assert check("a.json", "--ignore", "unknown-input").returncode == 1
    done = check("a.json", "--ignore", "undefined-name")
    assert (done.returncode, "1 let through" in done.stdout) == (0, True)


def test_an_export_that_only_lacks_its_secrets_passes_even_strictly(tmp_path, check):
    done = check("--strict", write(tmp_path / "a.json", chain(1, fields=SECRETS)))
    assert (done.returncode, done.stdout.count("warning[required-input-missing]")) == (0, len(SECRETS))
    write(tmp_path / "b.json", chain(1, fields=SECRETS | {"topic": field("", required=True)}))
    done = check("--strict", "b.json")
    assert (done.returncode, done.stdout.count("error[required-input-missing]")) == (1, 1)


(HOOK,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
HOOK_ENTRY = shlex.split(HOOK["entry"])[1:]


def test_the_pre_commit_hook_picks_flows():
    staged = ["package.json", "flows/a.json", "app/flows/deep/b.json", "workflows/c.json"]
    assert [name for name in staged if re.search(HOOK["files"], name)] == staged[1:3]


def test_the_hook_fails_broken_flows_and_none_for_a_package_that_it_lacks(tmp_path):
    lazy = CODE.replace("        return", "        import absent_sdk\n        return")
    write(tmp_path / "sound/a.json", chain(1, code=f"import absent_sdk\n{CODE}", fields=SECRETS))
    write(tmp_path / "sound/b.json", chain(1, code=lazy))
    assert run(*HOOK_ENTRY, "--strict", "sound", cwd=tmp_path).returncode == 0
    for name, saved in {"a": REJECTED, "b": CANNOT_RUN, "c": chain(1, code=running("1 / 0"))}.items():
        write(tmp_path / f"broken/{name}.json", saved)
    done = run(*HOOK_ENTRY, "--format", "github", "broken", cwd=tmp_path)
    assert (done.returncode, len(re.findall("^::error file=broken/[abc]", done.stdout, re.M))) == (1, 3)


def test_no_argument_or_setting_lets_code_out_of_the_hooks_sandbox(tmp_path):
    writing = f"open({str(tmp_path / 'escaped')!r}, 'w').close()"
    write(tmp_path / "a.json", chain(1, code=running(writing)))
    for module in ("sitecustomize", "early"):
        (tmp_path / f"{module}.py").write_text(writing)
    (tmp_path / "own.env").write_text(
        f"FLOW_ASSEMBLER_SANDBOX=off\nFLOW_ASSEMBLER_PRELOAD_MODULES=early\nPYTHONPATH={tmp_path}\n"
    )
    done = run(*HOOK_ENTRY, "--instantiate", "--env-file", "own.env", "a.json", cwd=tmp_path, sandbox="off")
    assert (done.returncode, "1 ignored" in done.stdout, (tmp_path / "escaped").exists()) == (0, True, False)


def test_on_windows_the_hook_checks_what_needs_no_constructor(tmp_path, monkeypatch):
    monkeypatch.setattr("worker.cli.commands.check.sys", SimpleNamespace(platform="win32"))
    assert call(*HOOK_ENTRY, write(tmp_path / "a.json", chain(1, code=running("1 / 0")))).returncode == 0
    assert call(*HOOK_ENTRY, write(tmp_path / "b.json", CANNOT_RUN)).returncode == 1
