"""Compares our graph with the one that lfx builds. Each allowance below is a documented difference."""

import json
import math
from collections import Counter

import pandas
import pytest
from lfx.graph import Graph as LfxGraph
from lfx.graph.vertex import param_handler, vertex_types
from lfx.graph.vertex.base import Vertex
from pydantic import BaseModel, SecretStr

from flow_assembler.runtime.construction.trial import TrialGraph
from flow_assembler.runtime.running.restore import restore
from flow_assembler.runtime.storage import FolderStorage

_KINDS = {
    vertex_types.InterfaceVertex: "interface",
    vertex_types.StateVertex: "state",
    vertex_types.ComponentVertex: "component",
    vertex_types.CustomComponentVertex: "custom_component",
    Vertex: "base",
}


def lfx_graph(flow, *, instantiate=True, **options):
    payload = json.loads(flow if isinstance(flow, bytes | str) else json.dumps(flow))
    with pytest.MonkeyPatch.context() as patch:
        if not instantiate:  # lfx 1.11 has no argument for this.
            patch.setattr(LfxGraph, "_instantiate_components_in_vertices", lambda _: None)
        # Only Langflow has a storage service, without which lfx before 1.12.3 cannot bind a file.
        patch.setattr(param_handler, "get_storage_service", lambda: FolderStorage(None))
        return LfxGraph.from_payload(payload, **options)


def assert_same_structure(graph, theirs):
    """Vertices, kinds, edges, matched types, parameters, variables, maps, cycles and terminals."""
    assert [vertex.id for vertex in graph.vertices] == [vertex.id for vertex in theirs.vertices]
    trial = TrialGraph().load(graph.to_json())
    for vertex in graph.vertices:
        other = theirs.get_vertex(vertex.id)
        assert (vertex.kind, vertex.display_name) == (_KINDS[type(other)], other.display_name), vertex.id
        assert (vertex.parent_id, vertex.frozen) == (other.parent_node_id, bool(other.frozen)), vertex.id
        if vertex.parent_id is None:  # lfx does not migrate a group's members.
            assert vertex.type == other.data["type"], vertex.id
        # Ours go by name: the order of a template's keys is outside the hash.
        assert sorted(vertex.load_from_db_fields) == sorted(other.load_from_db_fields), vertex.id
        assert_same_params(trial.get_vertex(vertex.id).raw_params, other.raw_params, other)

    assert Counter((e.source, e.output, e.target, e.param, e.matched_type, e.is_cycle) for e in graph.edges) == Counter(
        (e.source_id, e.source_handle.name, e.target_id, e.target_param, e.matched_type, e.is_cycle)
        for e in theirs.edges
    )
    for name in ("predecessor_map", "successor_map"):
        expected = {vertex.id: sorted(getattr(theirs, name).get(vertex.id, [])) for vertex in theirs.vertices}
        assert {vertex_id: sorted(ids) for vertex_id, ids in getattr(graph, name).items()} == expected, name
    assert graph.in_degree_map == dict(theirs.in_degree_map)
    assert graph.cycle_vertices == sorted(theirs.cycle_vertices)
    assert graph.terminal_vertices == theirs.get_terminal_nodes()
    assert graph.input_vertices == theirs._is_input_vertices
    assert graph.output_vertices == theirs._is_output_vertices
    assert graph.state_vertices == (theirs._is_state_vertices or [])
    assert graph.session_id_vertices == theirs.has_session_id_vertices


def assert_same_components(graph, theirs):
    """The live components, both those that assembly tries and those that `restore` makes."""
    trial = TrialGraph().load(graph.to_json())
    for vertex in trial.vertices:
        vertex.instantiate_component()
    for live in (trial, restore(graph, handles_pauses=True)):
        for vertex in graph.vertices:
            ours, other = live.get_vertex(vertex.id), theirs.get_vertex(vertex.id)
            assert vertex.parent_id or ours.vertex_type == other.vertex_type
            assert sorted(ours.load_from_db_fields) == sorted(other.load_from_db_fields)
            assert_same_params(ours.raw_params, other.raw_params, other)
            assert_same_params(ours.custom_component._parameters, other.custom_component._parameters, other)
            assert _showing(ours.custom_component) == _showing(other.custom_component), vertex.id
            assert vertex.component.class_name == type(other.custom_component).__name__


def assert_same_params(ours, theirs, vertex):
    ours, theirs = plain(ours), plain(theirs)
    for name in _left_to_chance(vertex):
        ours.pop(name, None)
        theirs.pop(name, None)
    if theirs.get("code") is None:
        ours.pop("code", None)
        theirs.pop("code", None)
    assert ours == theirs, vertex.id


def _left_to_chance(vertex):
    """Parameters that lfx binds from an outgoing edge, or from whichever of several edges its set yields last."""
    template = vertex.data["node"]["template"]
    sources = {}
    for edge in vertex.edges:
        if edge.target_id != vertex.id:
            if edge.target_param in vertex.output_names:
                yield edge.target_param
        elif not template.get(edge.target_param, {}).get("list"):
            sources.setdefault(edge.target_param, set()).add(edge.source_id)
    yield from (name for name, ids in sources.items() if len(ids) > 1)


def _showing(component):
    # An installed class that replaces old source is ours only as a subclass of the same name.
    lineage = list(dict.fromkeys(base.__name__ for base in type(component).__mro__))
    private = ("_vertex", "_parameters", "_code", "_Component__config", "cache")
    state = {name: value for name, value in vars(component).items() if name not in private}
    return lineage, plain(state)


def plain(value):
    """A form that can be compared with `==`, and that tells 1 from 1.0 and True."""
    match value:
        case Vertex():
            return ("link", value.id)
        case list() if value and all(isinstance(item, Vertex) for item in value):
            return sorted(map(plain, value))  # lfx's order is that of a set.
        case pandas.DataFrame():
            return ("frame", plain(value.to_dict("split")))
        case SecretStr():
            return ("secret", value.get_secret_value())
        case BaseModel():
            # A default Message is stamped with the time at which its class was built.
            return (type(value).__name__, plain({k: v for k, v in vars(value).items() if k != "timestamp"}))
        case dict():
            return {key: plain(item) for key, item in value.items() if key != "timestamp"}
        case list() | tuple():
            return [type(value).__name__, *map(plain, value)]
        case float() if math.isnan(value):
            return "NaN"
        case bool() | int() | float() | complex() | set() | bytes():
            return (type(value).__name__, value)
        case str() | None:
            return value
    return ("object", getattr(value, "__name__", type(value).__name__))
