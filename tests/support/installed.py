"""Flows and components that come with the installed packages. Neither package is imported."""

import copy
import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def starter_flows() -> dict[str, bytes]:
    """langflow-base's starter flows, by file name without the suffix."""
    folder = Path(distribution("langflow-base").locate_file("langflow/initial_setup/starter_projects"))
    flows = {path.stem: path.read_bytes() for path in sorted(folder.glob("*.json"))}
    assert flows, f"{folder} holds no flows"
    return flows


@cache
def component_index() -> dict[str, dict]:
    """The `data.node` of each component that lfx ships, by its type. Copy one before changing it."""
    index = json.loads(distribution("lfx").locate_file("lfx/_assets/component_index.json").read_bytes())
    return {name: component for _, components in index["entries"] for name, component in components.items()}


@cache
def migration_table() -> dict:
    return json.loads(distribution("lfx").locate_file("lfx/extension/migration/migration_table.json").read_bytes())


def shipped_node(id, type, **values):
    """A node as the editor adds it for a shipped component, with these values in its panel."""
    component = copy.deepcopy(component_index()[type])
    for name, value in values.items():
        component["template"][name]["value"] = value
    return {"id": id, "type": "genericNode", "data": {"id": id, "type": type, "node": component}}


def shipped_edge(source, output, target, param):
    """The edge that the editor draws between two nodes. It is a loop-back if `param` is one of the target's outputs."""

    def output_handle(saved, name):
        (declared,) = (each for each in saved["data"]["node"]["outputs"] if each["name"] == name)
        types = [*declared["types"], *(declared.get("loop_types") or [] if saved is target else [])]
        return {"dataType": saved["data"]["type"], "id": saved["id"], "name": name, "output_types": types}

    if field := target["data"]["node"]["template"].get(param):
        into = {"fieldName": param, "id": target["id"], "inputTypes": field["input_types"], "type": field["type"]}
    else:
        into = output_handle(target, param)
    handles = {"sourceHandle": output_handle(source, output), "targetHandle": into}
    return {"source": source["id"], "target": target["id"], "data": handles}
