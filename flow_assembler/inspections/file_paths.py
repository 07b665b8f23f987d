"""A file outside Langflow's storage, which it refuses to load while access to local files is restricted."""

import re
from pathlib import Path, PureWindowsPath

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.pipeline.vertices import VertexDraft
from flow_assembler.settings import env_name

# Storage keeps each file in a folder named for a user or a flow.
_OWNERS_FOLDER = re.compile(r"[/\\][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[/\\]", re.IGNORECASE)
# The text fields in which shipped components take a path.
_TYPED_PATHS = {"Directory": "path", "CSVtoData": "csv_path", "JSONtoData": "json_path"}


def inspect(flow: InspectedFlow) -> None:
    restricted = flow.settings.restrict_local_file_access
    if not (flow.release.restricts_local_files if restricted is None else restricted):
        return
    for vertex_id, vertex in flow.vertices.items():
        for name, param in flow.bindings[vertex_id].params.items():
            if param["kind"] == "file":
                paths = param["path"] if isinstance(param["path"], list) else [param["path"]]
                if any(_is_outside(path, flow.settings.storage_root) for path in paths):
                    _report(flow, vertex, name, stops_run=True)  # lfx looks at every path before any vertex runs.
        if (typed := _TYPED_PATHS.get(vertex.node.saved_type)) and _refuses_typed_path(flow, vertex, typed):
            _report(flow, vertex, typed, stops_run=flow.schedule.always_calls(vertex))


def _refuses_typed_path(flow: InspectedFlow, vertex: VertexDraft, name: str) -> bool:
    """Older releases' code reads any path."""
    path = flow.value(vertex, name)
    if not (path and isinstance(path, str) and vertex.source and "enforce_local_file_access(" in vertex.source.text):
        return False
    return (
        flow.is_stock(vertex)
        and "lfx/components" not in path
        and _is_outside(f"/{path.lstrip('/')}/", flow.settings.storage_root)
    )


def _report(flow: InspectedFlow, vertex: VertexDraft, name: str, *, stops_run: bool) -> None:
    flow.report(
        "file-outside-storage",
        vertex,
        f"has a path in its field {vertex.node.field_label(name)} that is no uploaded file's, so Langflow refuses it",
        "Upload the file in the editor. If your Langflow may read any local file, "
        f"switch off {env_name('restrict_local_file_access')}.",
        field=name,
        stops_run=stops_run,
    )


def _is_outside(path: str, storage_root: Path | None) -> bool:
    if not (path.startswith("/") or PureWindowsPath(path).drive):
        # A bare name is looked for in the current folder. Step 5 judges other relative paths.
        return not (path in ("", "..") or "/" in path or "\\" in path)
    # The worker may know the storage under another path than Langflow does, or not at all.
    return not (_OWNERS_FOLDER.search(path) or (storage_root and Path(path).is_relative_to(storage_root)))
