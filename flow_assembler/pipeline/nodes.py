"""A saved node, checked once for shape so that the steps can trust it."""

from dataclasses import dataclass
from typing import Any, Self

from flow_assembler.flows.canonical import join_lines
from flow_assembler.flows.reading import at, inner_flow, json_type
from flow_assembler.model.diagnostics import Report, label, quote
from flow_assembler.model.graph import Json
from flow_assembler.model.source import Source

TOOL_OUTPUT = "component_as_tool"
_TEXT = frozenset({str})


@dataclass(slots=True)
class Node:
    id: str
    saved: Json
    saved_type: str
    component: Json  # `data.node`
    template: Json
    fields: dict[str, Json]  # The template's entries that are objects.
    outputs: dict[str, list[Json]]  # By name; lfx lets a name repeat.
    parent_id: str | None
    top_level_id: str
    frozen: bool

    @classmethod
    def of(cls, saved: Json, parent_id: str | None, top_level_id: str, frozen: bool) -> Self:
        component = saved["data"]["node"]
        template, outputs = component["template"], dict[str, list[Json]]()
        for output in component.get("outputs") or ():
            outputs.setdefault(output["name"], []).append(output)
        fields = {name: field for name, field in template.items() if type(field) is dict}
        saved_type = found if isinstance(found := saved["data"].get("type"), str) else ""
        return cls(
            saved["id"], saved, saved_type, component, template, fields, outputs, parent_id, top_level_id, frozen
        )

    @property
    def base_name(self) -> str:
        return self.id.partition("-")[0]

    @property
    def display_name(self) -> str:
        name = self.component.get("display_name")
        return name if isinstance(name, str) else self.base_name

    @property
    def label(self) -> str:
        return label(self.display_name, self.id)

    @property
    def is_group(self) -> bool:
        return bool(self.component.get("flow"))

    @property
    def is_tool(self) -> bool:
        """In tool mode an agent calls the component's methods, and gives the arguments."""
        return TOOL_OUTPUT in self.outputs or bool(self.component.get("tool_mode"))

    @property
    def is_edited(self) -> bool:
        """The editor also sets its flag when an update is dismissed. Only a real edit gives the code a new origin."""
        if not self.component.get("edited"):
            return False
        code, about = join_lines(at(self.fields, "code", "value")), self.component.get("metadata")
        is_langflows = isinstance(code, str) and str(at(about, "module")).startswith(("lfx", "langflow."))
        return not (is_langflows and at(about, "code_hash") == Source.of(code).sha256[:12])

    @property
    def is_marked_unedited(self) -> bool:
        return "edited" in self.component and not self.is_edited

    @property
    def is_loop(self) -> bool:
        return any(output.get("allows_loop") for outputs in self.outputs.values() for output in outputs)

    def field_label(self, name: str) -> str:
        return field_label(name, self.fields.get(name, {}))


def field_label(name: str, field: Json) -> str:
    """A field as its author sees it, with the name to search the file for."""
    shown_as = field.get("display_name")
    return label(shown_as, name) if isinstance(shown_as, str) and shown_as not in (name, "") else quote(name)


def node_id(saved: Any) -> str | None:
    """The id that edges would call the node by, even if the node is malformed."""
    for found in (at(saved, "id"), at(saved, "data", "id")):
        if found and isinstance(found, str):
            return found
    return None


def read_node(saved: Any, position: int, parent: Node | None, report: Report) -> Node | None:
    if fault := _fault(saved):
        known_id = node_id(saved)
        subject = f"Node {quote(known_id)}" if known_id else f"Node number {position} (notes aside)"
        report.add(
            "malformed-node",
            f"{subject}{f' in group {parent.label}' if parent else ''} {fault}.",
            "Delete the component in the editor and add it again. If the editor does not open the flow, export it "
            "from the list of flows, take the node out of the JSON, and import that.",
            vertex_id=known_id,
        )
        return None
    if parent:
        return Node.of(saved, parent.id, parent.top_level_id, parent.frozen)
    return Node.of(saved, None, saved["id"], bool(saved["data"]["node"].get("frozen")))


def is_names(value: Any) -> bool:
    return type(value) is list and _TEXT.issuperset(map(type, value))


def _fault(saved: Any) -> str | None:
    if not isinstance(saved, dict):
        return f"is {json_type(saved)}, not an object"
    if not (isinstance(saved.get("id"), str) and saved["id"]):
        return "has no `id`"
    part = saved
    for key, path in (("data", "data"), ("node", "data.node"), ("template", "data.node.template")):
        if not isinstance(part.get(key), dict):
            return f"has no `{path}` object"
        part = part[key]
    component = saved["data"]["node"]
    return _group_fault(saved) if component.get("flow") else _component_fault(saved["data"])


def _group_fault(saved: Json) -> str | None:
    if inner_flow(saved) is None:
        return "is a group whose `flow.data` has no lists of `nodes` and `edges`"
    component = saved["data"]["node"]
    # These become their members' fields.
    proxied = {name: each for name, each in component["template"].items() if type(each) is dict and each.get("proxy")}
    return _fields_fault(proxied) or _outputs_fault(component.get("outputs") or [], typed=False)


def _component_fault(data: Json) -> str | None:
    component = data["node"]
    template = component["template"]
    if not isinstance(data.get("type"), str):
        return "has no `data.type`"
    if "id" not in data:
        return "has no `data.id`"
    if not isinstance(template.get("_type"), str):
        return "has no `_type` in its template"
    if template["_type"] == "Component":
        if "outputs" not in component:
            return "is a Component without `outputs`"
    elif not is_names(component.get("base_classes")):
        return "is not a Component, and has no list of `base_classes`"
    return _fields_fault(template) or _outputs_fault(component.get("outputs", []), typed=True)


def _fields_fault(template: Json) -> str | None:
    for name, field in template.items():
        if type(field) is dict and "input_types" in field and not is_names(field["input_types"]):
            return f"has a field {quote(name)} whose `input_types` is not a list of type names"
    return None


def _outputs_fault(outputs: Any, *, typed: bool) -> str | None:
    if not isinstance(outputs, list):
        return f"has `outputs` that are {json_type(outputs)}, not a list"
    for output in outputs:
        if not (isinstance(output, dict) and isinstance(output.get("name"), str)):
            return "has an output without a `name`"
        if typed and not is_names(output.get("types")):
            return f"has an output {quote(output['name'])} without a list of `types`"
    return None
