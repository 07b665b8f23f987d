import json
import random
import subprocess
import sys
import zipfile
from itertools import pairwise

import pytest

from flow_assembler.assembly import assemble
from flow_assembler.flows import limits
from flow_assembler.flows.files import read_flows
from flow_assembler.model.errors import FlowError
from flow_assembler.model.graph import Graph
from flow_assembler.settings import MIB, Settings
from tests.support.builder import chain, codes, edge, field, flow, group, node
from tests.support.shortcuts import structure

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv.pop()) << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from flow_assembler.assembly import assemble
from flow_assembler.flows.files import read_flows
(found,) = read_flows(sys.argv[1:])
faults = [found.fault] if found.fault else assemble(found.data, instantiate=False).diagnostics
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
assert peak < 2e9, peak
print(json.dumps([[each.code, each.hint] for each in faults]))
"""


def under_caps(path, mebibytes=768):
    """The diagnostics of a process that would die of too much memory or processor time."""
    command = [sys.executable, "-c", CAPPED, path, str(mebibytes)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def nested_groups(depth):
    member = node("Leaf-1")
    for level in range(depth):
        member = group(f"Box-{level}", [member])
    return flow([member])


def nested_lists(depth):
    return json.loads("[" * depth + "]" * depth)


def as_text(depth):
    """Groups nested deeper than Python could write them."""
    before, after = json.dumps(group("Box-g", ["@"])).split('"@"')
    return json.dumps(flow(["@"])).replace('"@"', before * depth + json.dumps(node("Leaf-1")) + after * depth)


def table(rows, row='{"a":1}'):
    saved = flow([node("Table-1", fields={"rows": field("@", "table")})])
    return json.dumps(saved).replace('"@"', f"[{f'{row},' * (rows - 1)}{row}]")


def copies(count):
    return json.dumps(flow(["@"])).replace('"@"', ",".join([json.dumps(node("a", code=""))] * count))


def values_in(value):
    """An empty list or object counts twice. The limit leaves out the outermost value."""
    if not isinstance(value, dict | list):
        return 1
    return 1 + (sum(map(values_in, value.values() if isinstance(value, dict) else value)) or 1)


def write_json(document):
    return lambda path: path.write_text(json.dumps(document()))


def write_sparse(path):
    with path.open("wb") as stream:
        stream.truncate(4096 * MIB)


def write_zip(files, mebibytes):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(files):
                with archive.open(f"{number}.json", "w") as member:
                    for _ in range(mebibytes):
                        member.write(b" " * MIB)

    return write


@pytest.mark.parametrize(
    ("setting", "write"),
    [
        ("MAX_FLOW_BYTES", write_sparse),
        ("MAX_FLOW_BYTES", write_zip(1, 129)),
        ("MAX_VERTICES", write_json(lambda: chain(10_001, code=""))),
        ("MAX_VERTICES", write_json(lambda: flow([group("Box-g", [{}] * 6_000)] * 2))),
        ("MAX_EDGES", write_json(lambda: flow([node("a")], [edge("a", "a")] * 50_001))),
        ("MAX_GROUP_DEPTH", write_json(lambda: nested_groups(33))),
        ("MAX_GROUP_DEPTH", lambda path: path.write_text(as_text(320))),
        ("MAX_JSON_VALUES", lambda path: path.write_text(table(6_000_000))),
        ("MAX_VERTICES", lambda path: path.write_text(copies(100_000))),
        ("MAX_JSON_DEPTH", write_json(lambda: chain(1, nested_lists(200)))),
        ("MAX_JSON_DEPTH", lambda path: path.write_text("[" * 1_000_000 + "]" * 1_000_000)),
        ("MAX_ZIP_FILES", write_zip(5_001, 0)),
        ("MAX_ZIP_BYTES", write_zip(9, 114)),
    ],
)
@pytest.mark.long
def test_input_past_a_default_limit_is_refused_within_caps_and_names_the_setting(tmp_path, setting, write):
    write(tmp_path / "input")
    ((code, hint),) = under_caps(tmp_path / "input")
    assert code == "limit-exceeded"
    assert f"FLOW_ASSEMBLER_{setting}" in hint


@pytest.mark.parametrize(
    ("setting", "amount", "saved"),
    [
        ("max_flow_bytes", len(json.dumps(chain())), json.dumps(chain())),
        ("max_vertices", 3, chain(3)),
        ("max_edges", 2, chain(3)),
        ("max_fields", 10, chain(2)),
        ("max_json_values", values_in(chain(3)) - 1, chain(3)),
        ("max_group_depth", 40, nested_groups(40)),
        ("max_json_depth", 28, chain(1, nested_lists(20))),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_limit_admits_its_own_amount_and_no_more(setting, amount, saved):
    assert codes(assemble(saved, instantiate=False, settings=Settings(**{setting: amount}))) == []
    assert codes(assemble(saved, instantiate=False, settings=Settings(**{setting: amount - 1}))) == ["limit-exceeded"]


@pytest.mark.long
@pytest.mark.parametrize(
    "text",
    [
        lambda: table(2_499_000),
        lambda: table(999_000, '{"a":{"b":{"c":{"d":"xy"}}}}'),
        lambda: json.dumps(flow([node("a", fields={"list": field("[" + "{}," * 30_000_000 + "]", "code")})])),
    ],
    ids=["tiny rows", "nested rows", "a literal"],
)
def test_a_flow_just_within_the_limits_is_assembled_within_2_gb(tmp_path, text):
    (tmp_path / "input").write_text(text())
    # orjson reserves a dozen times a document's size and never touches most of it, so here only the peak counts.
    assert under_caps(tmp_path / "input", mebibytes=8000) == []


def test_literals_past_a_flows_allowance_are_left_for_later():
    fields = {"first": field("[1]", "code"), "huge": field("[" + "1," * 500_000 + "]", "code")}
    vertex = structure([node("a", fields=fields)]).graph.vertex("a")
    assert (vertex.params["first"].value, vertex.params["huge"].value) == ([1], fields["huge"]["value"])
    assert vertex.unconverted == ["huge"]


def test_what_stands_in_a_string_is_no_value_wherever_the_chunks_end(monkeypatch):
    draw = random.Random(1)
    for _ in range(300):
        monkeypatch.setattr(limits, "_CHUNK", draw.randint(1, 9))
        texts = ["".join(draw.choices('\\",[{é', k=draw.randint(0, 12))) for _ in range(6)]
        document = [texts[:3], {text: [] for text in texts[3:]}]
        data, count = json.dumps(document).encode(), values_in(document) - 1
        limits.enforce_json_values(data, Settings.model_construct(max_json_values=count))
        with pytest.raises(FlowError):
            limits.enforce_json_values(data, Settings.model_construct(max_json_values=count - 1))


@pytest.mark.parametrize("depth", [33, 170, 320, 5_000])
def test_nested_groups_are_refused_with_their_limit_named_at_any_depth(depth):
    for saved in (as_text(depth), nested_groups(depth)):
        (found,) = assemble(saved, instantiate=False).diagnostics
        assert "MAX_GROUP_DEPTH" in found.hint


def test_the_components_of_several_flows_in_one_file_are_not_added_up(tmp_path):
    (tmp_path / "all.json").write_text(json.dumps([chain(2, "x" * 9000)] * 3))
    found = list(read_flows([tmp_path / "all.json"], settings=Settings(max_vertices=2)))
    assert [each.canonical is not None for each in found] == [True] * 3


def test_a_deep_value_inside_groups_is_not_blamed_on_them():
    (found,) = assemble(as_text(32).replace('"value": ""', '"value": ' + "[" * 300 + "]" * 300)).diagnostics
    assert ("MAX_JSON_DEPTH" in found.hint, "MAX_GROUP_DEPTH" in found.hint) == (True, False)


def test_json_too_deep_to_read_gets_both_limits_on_depth():
    (found,) = assemble(as_text(32).replace('"value": ""', '"value": ' + "[" * 2000 + "]" * 2000)).diagnostics
    assert "MAX_JSON_DEPTH" in found.hint
    assert "MAX_GROUP_DEPTH" in found.hint


def test_json_depth_is_counted_afresh_in_each_group():
    member = node("Leaf-1", fields={"x": field(nested_lists(192), "Any")})
    for level in range(32):
        member = group(f"Box-{level}", [member])
    graph = structure([member]).graph
    assert Graph.from_json(graph.to_json()).vertex("Leaf-1").params["x"].value == nested_lists(192)


def test_a_dict_that_holds_itself_is_refused():
    saved = chain()
    saved["data"]["again"] = saved
    assert codes(assemble(saved)) == ["limit-exceeded"]


def test_a_chain_of_ten_thousand_vertices_assembles():
    graph = assemble(chain(10_000), instantiate=False).graph
    assert graph.layers == [[f"Step-{number}"] for number in range(10_000)]
    assert graph.terminal_vertices == ["Step-9999"]


@pytest.mark.long
def test_a_ring_of_ten_thousand_vertices_is_one_cycle():
    ids = [f"Step-{number}" for number in range(10_000)]
    graph = structure(map(node, ids), [edge(*pair) for pair in pairwise([*ids, ids[0]])]).graph
    assert graph.layers == [ids]
    assert graph.cycle_vertices == sorted(ids)
