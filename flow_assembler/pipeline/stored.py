"""A bound vertex in the form of its JSON: as the graph holds it, and as its constructor gets it."""

from collections.abc import Mapping, Sequence

import orjson

from flow_assembler.model.construction import Trial, Wanted
from flow_assembler.model.graph import Json, Kind
from flow_assembler.pipeline.params import Binding
from flow_assembler.pipeline.units import Unit
from flow_assembler.pipeline.vertices import VertexDraft

# Only the editor reads these. They are most of a template's bytes; keys that we do not know are kept.
_EDITOR_FIELD_KEYS = frozenset(
    """
    info placeholder title_case dynamic multiline copy_field list_add_label helper_text helper_text_metadata
    options options_metadata external_options dialog_inputs combobox toggle toggle_disable toggle_value
    real_time_refresh refresh_button ai_enabled range_spec min_label min_label_icon max_label max_label_icon
    slider_buttons slider_buttons_options slider_input table_icon table_options trigger_icon trigger_text
    trace_as_input trace_as_metadata track_in_telemetry fileTypes proxy
    """.split()  # noqa: SIM905
)


def stored_vertex(unit: Unit, binding: Binding, protected: Mapping[str, set[str]]) -> Json:
    vertex, node = unit.vertex, unit.vertex.node
    return {
        "id": node.id,
        "type": vertex.type,
        "kind": vertex.kind,
        "display_name": node.display_name,
        "parent_id": node.parent_id,
        "top_level_id": node.top_level_id,
        "frozen": node.frozen,
        "params": binding.params,
        "load_from_db_fields": binding.load_from_db_fields,
        "source_sha256": vertex.source.sha256 if vertex.source else None,
        "cacheable": unit.context.cacheable,
        "unconverted": binding.unconverted,
        "protected": sorted({*protected.get(vertex.type, ()), *protected.get(node.saved_type, ())}),
        "node": _runtime_node(vertex),
    }


def _runtime_node(vertex: VertexDraft) -> Json:
    """The part of a saved node that lfx still reads when it runs the vertex."""
    node = vertex.node
    template: Json = {"_type": node.template["_type"]}
    for name, field in node.fields.items():
        template[name] = {key: value for key, value in field.items() if key not in _EDITOR_FIELD_KEYS}
    if "code" in template:
        template["code"] |= {"type": "code", "value": None}  # The source is stored once, under its hash.
    component = node.component | {"template": template, "frozen": node.frozen}
    data: Json = node.saved["data"] | {"type": vertex.type, "node": component}
    data.pop("value", None)  # Before 1.0, a copy of the panel's values with nothing to mark the secret ones.
    return data


def trial_of(bound: Sequence[tuple[Unit, Binding, Json]], edges: list[Json], digests: Mapping[str, str]) -> Trial:
    """Of the vertices in `digests`. Faulty values and links are left out, so that one round shows all faults."""
    vertices, kinds, wanted, sources = {}, dict[str, Kind](), {}, {}
    for (vertex, context), binding, stored in bound:
        faulty = {*context.faulty, *(found.field for found in binding.report if found.severity == "error")}
        params = {name: param for name, param in binding.params.items() if name not in faulty}
        unconverted = [name for name in binding.unconverted if name in params]
        vertices[vertex.node.id] = stored | {"params": params, "unconverted": unconverted}
        kinds |= context.neighbours
        if vertex.source:
            sources[vertex.source.sha256] = vertex.source.text
            if not context.is_broken and vertex.node.id in digests:
                wanted[vertex.node.id] = Wanted(vertex.type, vertex.source.sha256, digests[vertex.node.id])
    vertices |= {key: _stand_in(key, kind) for key, kind in kinds.items() if key not in vertices}
    return Trial(wanted, orjson.dumps({"vertices": list(vertices.values()), "edges": edges}), sources)


def _stand_in(vertex_id: str, kind: Kind) -> Json:
    """For the far end of an edge."""
    node = {"type": "", "node": {"template": {"_type": "Component"}, "outputs": []}}
    blank: Json = {"params": {}, "unconverted": [], "load_from_db_fields": [], "source_sha256": None, "parent_id": None}
    return blank | {"id": vertex_id, "top_level_id": vertex_id, "kind": kind, "node": node}
