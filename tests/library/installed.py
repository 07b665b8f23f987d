"""Flows and components that come with the installed packages. Neither package is imported."""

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
