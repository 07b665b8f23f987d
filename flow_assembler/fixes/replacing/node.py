"""The steps of a replacement, in their order."""

from collections.abc import Mapping

from flow_assembler.catalog.components import Installed
from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.handles import redraw
from flow_assembler.fixes.moves import StuckError, Workshop
from flow_assembler.fixes.replacing import tools
from flow_assembler.fixes.replacing.groups import reconnect
from flow_assembler.fixes.replacing.models import carry_model
from flow_assembler.fixes.replacing.renames import Renames
from flow_assembler.fixes.replacing.values import carry, is_set, tell_of_dropped
from flow_assembler.flows.reading import at
from flow_assembler.model.base import clone
from flow_assembler.model.fixes import NodeWish
from flow_assembler.model.graph import Json
from flow_assembler.model.redaction import is_secret
from flow_assembler.pipeline.nodes import TOOL_OUTPUT, is_names

_THE_AUTHORS = ("display_name", "description", "frozen", "pinned", "minimized")


def replace(place: Place, installed: Installed, renames: Renames, shop: Workshop) -> list[str]:
    """Returns what an author has to be told besides."""
    old = {name: _live(place, name) for name in place.node.fields if _holds_a_setting(name)}
    component = _new_component(place, old, installed, renames, shop)
    template = component["template"]
    moved, texts, provider = carry_model(place, old, template, shop)
    old_own = {name: field for name, field in old.items() if name not in moved}
    template |= {name: old[name] for name in _made_for_it(place, template) if name in old_own}
    for name, value in renames.presets.items():
        template |= {name: template[name] | {"value": value}} if name in template and name not in old else {}
    carried = carry(old_own, template, renames)
    texts += tell_of_dropped(place, old, [name for name in old_own if name not in carried])
    inputs = _new_inputs(place, template, renames, moved)
    outputs = _new_outputs(place, component, renames)
    texts += _tell_of_renames(place, component, inputs, outputs, old_own)
    if TOOL_OUTPUT in place.node.outputs:
        texts += tools.carry_actions(place.live_field(tools.FIELD), template)

    _put(place, installed, component, inputs, outputs)
    reconnect(place, inputs, outputs)
    if provider:
        redraw(shop.canvas.connect(provider, "model_output", place, "model"))
    return texts


def _holds_a_setting(name: str) -> bool:
    return name not in ("code", tools.FIELD) and not name.startswith("_frontend_node_")


def _live(place: Place, name: str) -> Json:
    live, own = place.live_field(name), place.node.fields[name]
    field: Json = clone(own | {key: live[key] for key in ("value", "file_path", "load_from_db") if key in live})
    return field


def _new_component(
    place: Place, old: Mapping[str, Json], installed: Installed, renames: Renames, shop: Workshop
) -> Json:
    component = clone(installed.component) or shop.make_node(NodeWish(code=installed.source.text))
    if component:
        template = clone(component["template"])
        carry(old, template, renames)
        template |= {
            name: template[name] | {"value": renames.presets[name]} for name in template.keys() & renames.presets
        }
        wish = NodeWish(
            code=installed.source.text,
            fields=_choices(component["template"], template),
            is_tool=TOOL_OUTPUT in place.node.outputs,
        )
        component = shop.make_node(wish) if wish.fields or wish.is_tool else component
    if not component:
        raise StuckError("The installed component does not load here. It may need a package.")
    if TOOL_OUTPUT in place.node.outputs and all(each["name"] != TOOL_OUTPUT for each in component["outputs"]):
        # It lists its actions only with a server's help, so the saved ones stay.
        component |= {"outputs": clone(place.node.outputs[TOOL_OUTPUT]), "tool_mode": True}
    return component


def _choices(blank: Json, filled: Json) -> dict[str, Json]:
    """The values at which the editor asks the component for its fields and outputs. A model's list needs its user."""
    return {
        name: {key: field[key] for key in ("value", "file_path") if key in field}
        for name, field in filled.items()
        if isinstance(field, dict) and field.get("real_time_refresh") and is_set(field)
        if any(field.get(key) != blank[name].get(key) for key in ("value", "file_path"))
        if not (is_secret(field) or field.get("load_from_db") or field.get("type") == "model")
    }


def _made_for_it(place: Place, template: Json) -> list[str]:
    """A prompt's variables, and fields that a component has made from what a server or another flow told it."""
    declared, variables = place.node.component.get("field_order"), at(place.node.component, "custom_fields", "template")
    is_picker_new = at(template, "model", "type") == "model" and at(place.node.fields, "model", "type") != "model"
    made = [name for name in place.node.fields if name not in declared] if is_names(declared) and declared else []
    # An old Agent's are its provider's.
    names = [*(variables if is_names(variables) else ()), *(() if is_picker_new else made)]
    return [name for name in names if name not in template]


def _new_inputs(place: Place, template: Json, renames: Renames, moved: set[str]) -> dict[str, str]:
    linked, inputs = place.linked_inputs(), {}
    for name in place.node.fields:
        new = name if name in template else renames.inputs.get(name)
        if new in template and (name in linked or name not in moved or new != name):
            inputs[name] = str(new)
        elif name in linked:
            raise StuckError(f"The installed component has no input for the edge into {place.field_name(name)}.")
    return inputs


def _new_outputs(place: Place, component: Json, renames: Renames) -> dict[str, str]:
    """By a known new name, by the same name, by the same method, or as the only one before and after."""
    new = {output["name"]: output for output in component["outputs"]}
    by_method = {output.get("method"): name for name, output in new.items()}
    used, outputs = place.used_outputs(), {}
    for name, (output, *_) in place.node.outputs.items():
        only = next(iter(new)) if len(new) == len(place.node.outputs) == 1 else None
        likely = (renames.outputs.get(name), name, by_method.get(str(output.get("method"))), only)
        if "~" in name and name not in new:  # It stands for an output of another flow.
            component["outputs"].append(output)
            outputs[name] = name
        elif match := next((each for each in likely if each in new), None):
            outputs[name] = match
            new[match] |= {"selected": output["selected"]} if output.get("selected") in new[match]["types"] else {}
        elif name in used:
            raise StuckError(f"The installed component has nothing in place of the output {place.output_name(name)}.")
    return outputs


def _tell_of_renames(
    place: Place, component: Json, inputs: Mapping[str, str], outputs: Mapping[str, str], old: Mapping[str, Json]
) -> list[str]:
    """A caller's tweaks go by these names."""
    in_use = place.linked_inputs() | {name for name, field in old.items() if is_set(field)}
    shown = {output["name"]: output.get("display_name") for output in component["outputs"]}
    fields = component["template"]
    return [
        *(
            f"its input {place.field_name(name)} ({name}) is now {fields[new].get('display_name')} ({new})"
            for name, new in inputs.items()
            if name != new and name in in_use
        ),
        *(
            f"the edge from {place.output_name(name)} now comes from {shown[outputs[name]]}"
            for name in sorted(place.used_outputs() & outputs.keys())
            if outputs[name] != name
        ),
    ]


def _put(
    place: Place, installed: Installed, component: Json, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> None:
    saved, data = place.node.component, place.node.saved["data"]
    component |= {key: saved[key] for key in _THE_AUTHORS if key in saved} | {"edited": False}
    component |= {"custom_fields": saved["custom_fields"]} if at(saved, "custom_fields", "template") else {}
    for name in place.linked_inputs() & inputs.keys():
        component["template"][inputs[name]] |= {"show": True, "advanced": False}
    code = component["template"]["code"]
    code["value"] = (
        installed.source.text.split("\n") if isinstance(place.value("code"), list) else installed.source.text
    )
    # The editor shows one output at a time.
    shown = sorted(outputs[name] for name in place.used_outputs() & outputs.keys())
    data.pop("selected_output", None)
    data |= {"type": installed.name, "node": component} | ({"selected_output": shown[0]} if len(shown) == 1 else {})
    place.reread()
