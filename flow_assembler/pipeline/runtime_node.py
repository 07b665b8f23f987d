"""The part of a saved node that lfx still reads when it runs the vertex."""

from flow_assembler.model.graph import Json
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


def runtime_node(vertex: VertexDraft) -> Json:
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
