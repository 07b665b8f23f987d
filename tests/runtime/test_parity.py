"""Our graph against the one that lfx's `Graph.from_payload` builds."""

import asyncio
from importlib.util import find_spec

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lfx.graph.vertex.param_handler import DIRECT_TYPES
from lfx.interface.components import component_cache
from lfx.utils.flow_validation import CustomComponentValidationError, ensure_component_hash_lookups_loaded

from flow_assembler.assembly import assemble
from flow_assembler.settings import Settings
from tests.support.builder import chain, codes, field, flow, node
from tests.support.installed import component_index, shipped_node, starter_flows
from tests.support.oracle import assert_same_components, assert_same_structure, lfx_graph
from tests.support.samples import outdated
from tests.support.strategies import FIELD_VALUES, fields, flows, json_values, seeded

JOINS_LINES = find_spec("lfx.utils.flow_code") is not None


def assert_parity(saved):
    """Either both build the same graph and components, or both miss the same package."""
    outcome = assemble(saved)
    if outcome.status == "assembled":
        theirs = lfx_graph(saved)
        assert_same_structure(outcome.graph, theirs)
        assert_same_components(outcome.graph, theirs)
        return
    assert set(codes(outcome, "error")) == {"missing-package"}, outcome.diagnostics
    assert_same_structure(assemble(saved, instantiate=False).graph, lfx_graph(saved, instantiate=False))
    with pytest.raises((ValueError, ImportError), match=r"No module named|not found"):
        lfx_graph(saved)


@pytest.mark.parametrize("name", starter_flows())
def test_a_starter_flow_gives_lfxs_graph(name):
    assert_parity(starter_flows()[name])


@pytest.mark.parametrize("type", component_index())
def test_a_shipped_component_gives_lfxs_graph(type):
    assert_parity(flow([shipped_node(f"{type}-1", type)]))


@pytest.mark.parametrize("examples", [50, pytest.param(150, marks=pytest.mark.long)])
def test_a_generated_flow_gives_lfxs_graph(examples):
    @seeded(examples)
    @given(flows())
    def check(saved):
        assert_parity(saved)

    check()


def test_every_field_type_of_lfx_is_generated():
    assert set(FIELD_VALUES) == {*DIRECT_TYPES, "file", "other"}


@pytest.mark.parametrize("field_type", FIELD_VALUES)
@seeded(20)
@given(st.data())
def test_a_field_binds_as_it_does_in_lfx(field_type, data):
    saved = chain(1, fields={"x": data.draw(fields(field_type))})
    assert_same_structure(assemble(saved, instantiate=False).graph, lfx_graph(saved, instantiate=False))


@pytest.mark.parametrize("field_type", ["str", "bool", "int", "float", "dict", "table", "tools", "code"])
@seeded(40)
@given(json_values)
def test_a_value_is_invalid_exactly_where_lfx_raises(field_type, value):
    assume(JOINS_LINES or field_type != "code" or not isinstance(value, list))  # A documented difference.
    saved = chain(1, fields={"x": field(value, field_type)})
    outcome = assemble(saved, instantiate=False)
    try:
        theirs = lfx_graph(saved, instantiate=False)
    except (ValueError, TypeError, AttributeError):
        assert codes(outcome) == ["invalid-field-value"]
    else:
        assert set(codes(outcome)) <= {"value-misread"}
        assert_same_structure(outcome.graph, theirs)


def test_a_field_type_of_a_later_release_is_invalid_exactly_where_lfx_raises():
    saved = chain(1, fields={"x": field("", "connection_ref")})
    if "connection_ref" in DIRECT_TYPES:
        assert_parity(saved)
    else:
        assert codes(assemble(saved)) == ["invalid-field-type"]
        with pytest.raises(ValueError, match="not a valid field type"):
            lfx_graph(saved)


def test_with_custom_components_off_a_flow_is_refused_where_lfx_refuses_it(lfx_settings, monkeypatch):
    monkeypatch.setattr(component_cache, "__dict__", dict(vars(component_cache)))  # Other tests expect it empty.
    monkeypatch.setattr(lfx_settings, "allow_custom_components", False)
    asyncio.run(ensure_component_hash_lookups_loaded())
    for saved in (shipped_node("In-1", "ChatInput"), outdated("In-1", "ChatInput"), node("Mine-1")):
        outcome = assemble(flow([saved]), settings=Settings(allow_custom_components=False))
        try:
            theirs = lfx_graph(flow([saved]))
        except CustomComponentValidationError:
            assert codes(outcome, "error") == ["custom-code-forbidden"]
        else:
            assert_same_structure(outcome.graph, theirs)
