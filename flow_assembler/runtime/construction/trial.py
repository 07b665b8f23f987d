"""Constructs the components of an assembled graph, to see that they can be, and reports what each showed."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas

from flow_assembler.model.construction import Construction, DiagnosticDraft
from flow_assembler.model.graph import Component, Json
from flow_assembler.model.source import Source
from flow_assembler.pipeline.values import convert
from flow_assembler.runtime.construction.faults import explain_all
from flow_assembler.runtime.construction.inspections import inspect
from flow_assembler.runtime.construction.reach import watching_reach
from flow_assembler.runtime.live_graph import LiveGraph
from flow_assembler.runtime.loading.classes import installed_replacement
from flow_assembler.runtime.storage import FolderStorage

Explain = Callable[[BaseException], list[DiagnosticDraft]]


class TrialGraph(LiveGraph):
    """Gives each constructor the parameters that the pipeline bound. It has no user, and is never run."""

    def __init__(self, storage_root: Path | None = None, **options: Any) -> None:
        super().__init__(**options | {"instantiate_components": False})
        self._storage = FolderStorage(storage_root)

    def bind(self, vertex: Any) -> tuple[dict[str, Any], list[str]]:
        template, assembled = vertex.data["node"]["template"], vertex.assembled
        lists = {name for name, field in template.items() if name != "_type" and field.get("list")}
        params = {name: self._argument(param, is_list=name in lists) for name, param in assembled["params"].items()}
        for name in assembled["unconverted"]:
            field_type = template[name]["type"]
            value = convert(field_type, params[name])
            params[name] = pandas.DataFrame(value) if field_type == "tools" else value
        params["code"] = template.get("code", {}).get("value")
        return params, assembled["load_from_db_fields"]

    def touches_cycle(self, edge: Json) -> bool:
        """In the whole flow, of which this may be a part."""
        return bool(edge["is_cycle"])

    def _argument(self, param: Json, *, is_list: bool) -> Any:
        if param["kind"] == "value":
            return param["value"]
        if param["kind"] == "file":
            paths = [param["path"]] if isinstance(param["path"], str) else param["path"]
            items = [self._storage.resolve_component_path(path) for path in paths]
        else:
            items = [self.get_vertex(source) for source in param["sources"]]
            if param["key"] is not None:
                return {param["key"]: items[0]}
        return items if is_list else items[0]


def construct(graph: TrialGraph, vertex_ids: Iterable[str], explain: Explain = explain_all) -> Iterator[Construction]:
    """One construction for each vertex, in order."""
    for vertex_id in vertex_ids:
        vertex = graph.get_vertex(vertex_id)
        with watching_reach(vertex) as reach:
            construction = _construct(vertex, explain)
        vertex.custom_component = None  # Ten thousand live instances would take gigabytes.
        yield construction.model_copy(update={"looked_around": True}) if reach.looked_around else construction


def _construct(vertex: Any, explain: Explain) -> Construction:
    try:
        vertex.instantiate_component()
        return _describe(vertex.custom_component, vertex)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raised = error
    # Outside the handler, or each further import that fails would be chained to the first.
    return Construction(diagnostics=explain(raised))


def _describe(instance: Any, vertex: Any) -> Construction:
    """Classes from before 1.0 have neither inputs nor outputs."""
    outputs = list(vars(instance).get("_outputs_map", {}).values())
    component = Component.model_validate(
        {
            "class_name": type(instance).__name__,
            "inputs": list(vars(instance).get("_inputs", ())),
            "outputs": [{"name": each.name, "method": each.method, "types": each.types} for each in outputs],
        }
    )
    is_replaced = installed_replacement(Source.of(vertex.params["code"])) is not None
    return Construction(component=component, diagnostics=inspect(instance, vertex), is_replaced=is_replaced)
