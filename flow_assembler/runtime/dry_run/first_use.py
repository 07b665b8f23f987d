"""Dry-runs a few of lfx's own components in the fork server, so that no child pays for their first use."""

import tempfile
from functools import cache
from pathlib import Path

from flow_assembler.catalog.components import load_catalog, load_policy
from flow_assembler.flows.canonical import canonicalize
from flow_assembler.model.base import clone
from flow_assembler.model.graph import Json
from flow_assembler.model.stand_ins import SAMPLE, with_stand_ins
from flow_assembler.pipeline import graph_of
from flow_assembler.runtime.dry_run.contacts import Contacts
from flow_assembler.runtime.dry_run.director import Director
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings

_TYPES = ("ChatInput", "Prompt Template", "LanguageModelComponent", "Agent", "StructuredOutput", "ChatOutput")
_VALUES = {"input_value": SAMPLE, "model": [{"provider": "OpenAI", "name": "stand-in", "metadata": {}}]}


@cache
def run_sample() -> None:
    settings = Settings.model_construct()
    catalog = load_catalog(settings)
    nodes = [
        _node(f"Sample-{at}", each.name, each.component)
        for at, each in enumerate(map(catalog.entry_of, _TYPES))
        if each
    ]
    graph = graph_of(
        canonicalize({"nodes": nodes, "edges": []}, settings), load_policy(settings), installed_release(), {}
    )
    with tempfile.TemporaryDirectory() as folder:
        Director(Path(folder), Contacts(), catalog.is_shipped).run(with_stand_ins(graph).to_json(), settings)


def _node(node_id: str, component_type: str, installed: Json) -> Json:
    component = clone(installed)
    for name in _VALUES.keys() & component["template"].keys():
        component["template"][name]["value"] = _VALUES[name]
    return {"id": node_id, "data": {"id": node_id, "type": component_type, "node": component}}
