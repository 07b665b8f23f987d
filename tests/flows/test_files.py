import io
import json
import os
import sys
import zipfile
from datetime import datetime
from uuid import UUID

import pytest

from flow_assembler.assembly import assemble
from flow_assembler.flows.canonical import flow_hash
from flow_assembler.flows.files import read_flows
from tests.support.builder import chain, codes

ONE = chain(1, "grüße 🌍") | {"name": "One"}
TWO = chain(2) | {"name": "Two"}
PRETTY = json.dumps(ONE, indent=2, ensure_ascii=False)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return packed.getvalue()


def verdicts(*paths):
    """For each flow that is found, its name if it assembles, and else the code of its fault."""
    found = []
    for each in read_flows(paths):
        faults = [each.fault.code] if each.fault else codes(assemble(each.data, instantiate=False))
        found += faults or [each.name]
    return found


@pytest.mark.parametrize(
    "document", [ONE, ONE["data"], {"flow": ONE}, {"flow": ONE["data"]}, {"flows": [ONE]}, [ONE], [{"flow": ONE}]]
)
def test_every_wrapper_gives_the_same_flow(write, document):
    (found,) = read_flows([write("a.json", document)])
    outcome = assemble(found.data, instantiate=False)
    assert (outcome.status, outcome.flow_hash) == ("assembled", flow_hash(ONE))


@pytest.mark.parametrize("document", [{"flows": [ONE, TWO]}, [ONE, TWO]])
def test_a_collection_gives_each_of_its_flows(write, document):
    path = write("all.json", document)
    assert [(each.origin, each.name, flow_hash(each.data)) for each in read_flows([path])] == [
        (f"{path}#1", "One", flow_hash(ONE)),
        (f"{path}#2", "Two", flow_hash(TWO)),
    ]


def test_assemble_takes_one_flow_and_says_how_to_split_a_collection():
    (found,) = assemble({"flows": [ONE, TWO]}).diagnostics
    assert found.code == "not-a-flow"
    assert "read_flows" in found.hint


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "utf-16-le")],
)
def test_encodings_and_line_endings_give_the_same_flow(write, mark, encoding, ending):
    (found,) = read_flows([write("a.json", (mark + PRETTY + "\n").replace("\n", ending).encode(encoding))])
    assert (found.name, flow_hash(found.data)) == ("One", flow_hash(ONE))


def test_text_that_still_starts_with_its_byte_order_mark_is_read():
    assert flow_hash("\ufeff" + PRETTY) == flow_hash(ONE)


def test_a_zip_export_gives_its_flows_and_skips_what_macos_adds(write):
    members = {"a.json": ONE, "deep/b.JSON": {"flows": [TWO, ONE]}, "__MACOSX/._a.json": b"\0", "read.me": b""}
    assert verdicts(write("export", zipped(members))) == ["One", "Two", "One"]


def test_a_folder_is_searched_in_order_past_hidden_and_other_files(write, tmp_path):
    write("b/two.json", TWO)
    write("a one.json", ONE)
    write("c.zip", zipped({"x.json": ONE}))
    write(".git/x.json", b"")
    write("notes.txt", b"")
    (tmp_path / "folder.json").mkdir()
    assert verdicts(tmp_path) == ["One", "Two", "One"]


@pytest.mark.parametrize("content", [PRETTY.encode(), PRETTY.encode("utf-16"), zipped({"a.json": ONE})], ids=len)
def test_standard_input_is_read_from_a_pipe(monkeypatch, content):
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        (found,) = read_flows(["-"])
    assert found.origin.startswith("<stdin>")
    assert flow_hash(found.data) == flow_hash(ONE)


@pytest.mark.parametrize(
    ("content", "line", "column", "advice"),
    [
        (b'{\n  "nodes": [],\n  "edges": [],\n}', 3, 14, "comma"),
        (b'```json\n{"nodes": [], "edges": []}\n```', 1, 1, "code fence"),
        (b'{\r\n  "nodes": [NaN]}', 2, 13, "NaN"),
        ('{\n"é": Infinity}'.encode("utf-16"), 2, 6, "Infinity"),
        (b"", 1, 1, "empty"),
        (b"\xef\xbb\xbf", 1, 1, "empty"),
        (b'{"nodes": [\n', 2, 1, "export"),
        ('{\n "name": "grüße"}'.encode("cp1252"), 2, 13, "UTF-8"),
        (b'\xef\xbb\xbf{"\xfc": 1}', 1, 3, "UTF-8"),
        ("{\n}".encode("utf-16")[:-1], 2, 1, "UTF-8"),
        (b'{\n "a": 99999999999999999999}', 2, 7, "quotes"),
    ],
)
def test_a_file_that_is_not_json_gets_its_line_and_column(write, content, line, column, advice):
    (found,) = read_flows([write("a.json", content)])
    (fault,) = assemble(found.data).diagnostics
    assert (fault.code, fault.line, fault.column) == ("invalid-json", line, column)
    assert f"line {line}, column {column}" in fault.message
    assert advice in fault.hint


@pytest.mark.parametrize("document", [None, 3, [], {}, {"data": None}, {"nodes": []}, {"nodes": {}, "edges": []}])
def test_json_that_is_no_flow_says_so(write, document):
    assert verdicts(write("a.json", document)) == ["not-a-flow"]


@pytest.mark.parametrize("value", [float("nan"), object(), "\ud800"], ids=["NaN", "object", "surrogate"])
def test_a_dict_that_json_cannot_express_is_rejected(value):
    assert codes(assemble(chain(1, value))) == ["invalid-json"]


def test_a_dict_may_hold_the_ids_and_times_of_a_database_row():
    assert flow_hash(ONE | {"id": UUID(int=1), "updated_at": datetime(2025, 1, 1)}) == flow_hash(ONE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_flow_of_a_collection_is_passed_on_as_it_is_written(write, encoding):
    found = read_flows([write("all.json", f'{{"flows": [ {PRETTY} ,\r\n{PRETTY}\n]}}'.encode(encoding))])
    assert [each.data for each in found] == [PRETTY.encode()] * 2


def test_one_bad_file_never_stops_the_others(write, tmp_path):
    write("1.json", b"{")
    write("2.zip", zipped({"a.json": ONE})[:-30])
    (tmp_path / "3.json").symlink_to("nowhere")
    write("4.json", [ONE, {"data": None}, 7, TWO])
    write("5.zip", zipped({"a.json": b"[1111]", "b.json": b"{", "c.json": ONE}).replace(b"[1111]", b"[2222]"))
    write("6.zip", zipped({}))
    (tmp_path / "empty").mkdir()
    assert verdicts(tmp_path / "absent", "x" * 5000, tmp_path / "empty", tmp_path) == [
        *["unreadable-file"] * 3,
        *["invalid-json", "unreadable-file", "unreadable-file"],
        *["One", "not-a-flow", "not-a-flow", "Two"],
        *["unreadable-file", "invalid-json", "One"],
        "unreadable-file",
    ]


def test_a_number_too_large_in_one_flow_of_a_collection_spares_the_others(write):
    assert verdicts(write("all.json", [ONE, chain(1, 2**70), TWO])) == ["One", "invalid-json", "Two"]
