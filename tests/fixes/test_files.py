"""`fix` as a command, and how it writes."""

import difflib
import json
import zipfile

import pytest

from flow_assembler.flows.files import read_flows
from flow_assembler.flows.rewriting import with_canvas
from flow_assembler.flows.writing import write_back
from flow_assembler.model.errors import FlowError
from tests.fixes.flows import KEY, agent_chat
from tests.harness.commands import call, lines, run, write
from tests.harness.model_server import MODEL
from tests.support.builder import chain, edge, flow, node

UNWRITABLE = {"unwritable-file": lambda path: path.write_text(json.dumps(chain(3)))}
STYLES = [{"indent": 2}, {"indent": "\t", "sort_keys": True}, {}, {"separators": (",", ":")}, {"ensure_ascii": False}]


@pytest.mark.long
def test_it_shows_the_changes_and_writes_them_only_if_asked(tmp_path):
    paths = [write(tmp_path / "a.json", agent_chat()), write(tmp_path / "b.json", chain())]
    before = [path.read_bytes() for path in paths]
    shown = run("fix", ".", cwd=tmp_path)
    assert (shown.returncode, [path.read_bytes() for path in paths]) == (0, before)
    assert "a.json: Broken -> Fine" in shown.stdout
    assert f"Poet: the model {MODEL} is now chosen in Language Model" in shown.stdout
    assert "2 flows: 1 would change; 1 of them can run again. Nothing was written" in shown.stdout

    written = run("fix", "--write", "--json", "--no-dry-run", tmp_path)
    assert [(each["written"], each["proof"]) for each in lines(written)] == [(True, "weaker"), (False, "weaker")]
    assert (KEY in paths[0].read_text(), paths[1].read_bytes()) == (True, before[1])
    assert KEY not in shown.stdout + shown.stderr + written.stdout + written.stderr
    assert sorted(tmp_path.iterdir()) == paths


def test_a_flow_is_written_with_its_fix(tmp_path):
    path = write(tmp_path / "a.json", flow([node("A-1")], [edge("A-1", "Gone-1")]))
    assert "`flow-assembler fix` has a change for 1 finding." in call("check", "--no-instantiate", path).stderr
    assert "1 changed; 1 of them can run again" in call("fix", "--write", path).stdout
    assert json.loads(path.read_text()) == flow([node("A-1")])


def test_bad_input_is_left_to_do(tmp_path):
    (tmp_path / "a.json").write_text("{")
    done = call("fix", "--write", tmp_path, tmp_path / "absent.json")
    assert (done.returncode, done.stdout.count("left to do")) == (1, 2)
    assert call("fix", "--write", "-", stdin="{}").returncode == 2


def edited(saved, text="changed"):
    saved = json.loads(json.dumps(saved))
    saved["data"]["nodes"][1]["data"]["node"]["template"]["text"] |= {"value": text, "options": ["ä", {"b": []}]}
    del saved["data"]["edges"][0]
    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("style", STYLES)
def test_a_changed_flow_is_written_in_the_style_of_its_file(style, encoding):
    old = json.loads(json.dumps({"z": "größe", **chain(3), "a": 1.0}, **style))
    new = edited(old)
    written = with_canvas((json.dumps(old, **style) + "\n").encode(encoding), new["data"])
    assert written == (json.dumps(new, **style) + "\n").encode(encoding)


def test_only_the_changed_lines_differ_in_a_file_with_windows_line_ends():
    old, new = chain(3), chain(3)
    new["data"]["nodes"][1]["data"]["node"]["template"]["text"]["value"] = "changed"
    text = json.dumps(old, indent=4).replace("\n", "\r\n")
    written = with_canvas(text.encode(), new["data"]).decode()
    differences = difflib.ndiff(text.splitlines(keepends=True), written.splitlines(keepends=True))
    assert [line[0] + line[1:].lstrip(" ") for line in differences if line[0] in "+-"] == [
        '-"value": "hello",\r\n',
        '+"value": "changed",\r\n',
    ]


def change_second(path):
    file = list(read_flows([path]))[1]
    write_back(str(path), [(file, with_canvas(file.data, edited(json.loads(file.data))["data"]))])


def test_one_flow_of_a_collection_is_replaced_through_a_link_and_the_file_keeps_its_mode(tmp_path):
    flows = [chain(2), chain(3), chain(4)]
    (path := write(tmp_path / "all.json", {"flows": flows})).chmod(0o640)
    (link := tmp_path / "link.json").symlink_to(path)
    change_second(link)
    assert path.read_text() == json.dumps({"flows": [flows[0], edited(flows[1]), flows[2]]})
    assert (path.stat().st_mode & 0o777, link.is_symlink()) == (0o640, True)


def test_one_member_of_a_zip_is_replaced(tmp_path):
    members = {"a.json": json.dumps(chain(2)), "notes.txt": "kept", "in/b.json": json.dumps(chain(3))}
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    change_second(path)
    with zipfile.ZipFile(path) as archive:
        written = {name: archive.read(name).decode() for name in archive.namelist()}
    assert written == members | {"in/b.json": json.dumps(edited(chain(3)))}


@pytest.mark.parametrize("code", UNWRITABLE)
def test_a_file_that_has_changed_since_it_was_read_is_left_alone(tmp_path, code):
    (file,) = read_flows([path := write(tmp_path / "a.json", chain(2))])
    UNWRITABLE[code](path)
    meanwhile = path.read_bytes()
    with pytest.raises(FlowError) as raised:
        write_back(str(path), [(file, b"{}")])
    assert (raised.value.diagnostic.code, path.read_bytes()) == (code, meanwhile)
