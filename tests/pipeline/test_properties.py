import copy
import hashlib
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lfx.services.deps import get_settings_service

from flow_assembler.assembly import assemble
from flow_assembler.model.codes import CODES
from flow_assembler.model.errors import RestoreError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.runtime.running.restore import restore
from tests.harness import commands
from tests.support.builder import codes, edge, field, flow, group, loop_back, node, proxied
from tests.support.installed import starter_flows
from tests.support.strategies import flows, json_values, mutations, places, seeded


def assert_has_an_outcome(saved, **options):
    before = json.dumps(saved) if not isinstance(saved, bytes) else None
    outcome = assemble(saved, **options)
    assert before is None or json.dumps(saved) == before
    errors = [found.code for found in outcome.diagnostics if CODES[found.code].severity == "error"]
    assert (outcome.status, outcome.graph is None) == (("rejected", True) if errors else ("assembled", False))
    assert Outcome.from_json(outcome.to_json()) == outcome
    return outcome


def small_but_varied():
    fields = {
        "doc": field("", "file", file_path="flow-1/a.txt", required=True),
        "rows": field([{"a": 1}], "table", table_schema=[{"name": "a", "load_from_db": True}]),
        "key": field("KEY", password=True, load_from_db=True, default="d"),
    }
    box = group("Box-g", [node("In-1")], fields={"t": proxied("In-1", "text")}, outputs={"o": ("In-1", "out")})
    edges = [edge("Top-1", "Box-g", "t", proxy=("In-1", "text")), loop_back("Box-g", "Top-1", "out", out="o")]
    return flow([node("Top-1", fields=fields, frozen=False, base_classes=["Message"]), box], edges)


@seeded(200)
@given(json_values | st.builds(flow, st.lists(json_values, max_size=2), st.lists(json_values, max_size=2)))
def test_any_json_has_an_outcome(document):
    assert_has_an_outcome(document)


@seeded(200)
@given(st.binary(max_size=12))
def test_any_bytes_are_rejected(data):
    assert assert_has_an_outcome(data).status == "rejected"


@seeded(150)
@given(flows().flatmap(mutations))
def test_any_mutation_of_a_good_flow_has_an_outcome(saved):
    assert_has_an_outcome(saved)


@seeded(60)
@given(st.data())
def test_any_mutation_of_a_starter_flow_has_an_outcome(data):
    assert_has_an_outcome(data.draw(mutations(json.loads(starter_flows()["Basic Prompting"]))))


DELETED = "(deleted)"


@pytest.mark.parametrize("replacement", [DELETED, None, True, 7, "", "word", [], [[]], {}, {"a": {}}], ids=str)
def test_with_any_one_part_replaced_a_flow_is_rejected_or_can_be_restored(replacement, monkeypatch):
    # Whose a file is depends on who runs the flow, which an assembly cannot know.
    monkeypatch.setattr(get_settings_service().settings, "restrict_local_file_access", False)
    for position in range(len(list(places(small_but_varied())))):
        saved = small_but_varied()
        holder, key = list(places(saved))[position]
        if replacement is DELETED:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(replacement)
        outcome = assert_has_an_outcome(saved)
        if (graph := outcome.graph) and "file-outside-storage" not in codes(outcome):
            try:
                live = restore(graph, flow_id="flow-1")
            except RestoreError as error:
                pytest.fail(f"{key!r} at position {position}: {error}")
            assert [each.id for each in live.vertices] == [each.id for each in graph.vertices]


def repainted(level, random):
    """The same flow on another canvas, with its keys in another order."""
    for saved in level["nodes"]:
        saved.update(position={"x": random.random()}, selected=random.random() < 0.5)
        component = saved["data"]["node"]
        entries = list(component["template"].items())
        component["template"] = dict(random.sample(entries, len(entries)))
        if "flow" in component:
            repainted(component["flow"]["data"], random)
    for saved in level["edges"]:
        saved.update(id=str(random.random()), data=dict(reversed(saved["data"].items())))
    level["nodes"].insert(random.randint(0, len(level["nodes"])), {"id": "note-1", "type": "noteNode"})
    return level


@seeded(60)
@given(st.data(), flows(), st.randoms(use_true_random=True))
def test_equal_hashes_mean_equal_graphs(data, saved, random):
    moved = repainted(copy.deepcopy(saved)["data"], random)
    first, second, *others = (
        assemble(each, instantiate=False).named(None)
        for each in (saved, moved, *[data.draw(mutations(moved)) for _ in range(3)])
    )
    assert (first.status, second.flow_hash) == ("assembled", first.flow_hash)
    assert {each.to_json() for each in (second, *others) if each.flow_hash == first.flow_hash} == {first.to_json()}


PRINT_OUTCOMES = """
import hashlib, sys
from flow_assembler.assembly import assemble
print(hash("seed"))
for line in sys.stdin:
    print(hashlib.sha256(assemble(line).to_json()).hexdigest())
"""


def test_outcomes_are_the_same_bytes_under_every_hash_seed():
    samples = [json.loads(starter_flows()["Basic Prompting"])]

    @seeded(25)
    @given(st.data(), flows())
    def collect(data, saved):
        samples.extend([saved, data.draw(mutations(saved))])

    collect()
    lines = [json.dumps(saved) for saved in samples]
    # Each interpreter draws its own seed, unless the variable fixes one.
    env = {"PYTHONHASHSEED": "random"} if "PYTHONHASHSEED" in os.environ else {}
    its_hash, *theirs = commands.run_with_lfx("-c", PRINT_OUTCOMES, stdin="\n".join(lines), env=env).stdout.split()
    assert int(its_hash) != hash("seed")
    assert theirs == [hashlib.sha256(assemble(line).to_json()).hexdigest() for line in lines]
