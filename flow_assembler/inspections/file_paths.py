"""A file outside Langflow's storage, which it refuses to load while access to local files is restricted."""

import re
from pathlib import Path, PureWindowsPath

from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.records import Reach
from flow_assembler.settings import env_name

# Storage keeps each file in a folder named for a user or a flow.
_OWNERS_FOLDER = re.compile(r"[/\\][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[/\\]", re.IGNORECASE)
# The text fields in which shipped components take a path.
_TYPED_PATHS = {"Directory": "path", "CSVtoData": "csv_path", "JSONtoData": "json_path"}


def inspect(vertex: BoundVertex) -> None:
    restricted = vertex.settings.restrict_local_file_access
    if not (vertex.release.restricts_local_files if restricted is None else restricted):
        return
    for name, param in vertex.binding.params.items():
        if param["kind"] == "file":
            paths = param["path"] if isinstance(param["path"], list) else [param["path"]]
            if any(_is_outside(path, vertex.settings.storage_root) for path in paths):
                _report(vertex, name, "loaded", stops_run=True)  # lfx looks at every path before any vertex runs.
    if (typed := _TYPED_PATHS.get(vertex.node.saved_type)) and _refuses_typed_path(vertex, typed):
        _report(vertex, typed, "built", stops_run=vertex.is_called())


def _refuses_typed_path(vertex: BoundVertex, name: str) -> bool:
    """Older releases' code reads any path."""
    path = vertex.value(name)
    if not (path and isinstance(path, str) and vertex.source and "enforce_local_file_access(" in vertex.source.text):
        return False
    return (
        vertex.is_stock
        and "lfx/components" not in path
        and _is_outside(f"/{path.lstrip('/')}/", vertex.settings.storage_root)
    )


def _report(vertex: BoundVertex, name: str, reach: Reach, *, stops_run: bool) -> None:
    vertex.report(
        "file-outside-storage",
        f"has a path in its field {vertex.node.field_label(name)} that is no uploaded file's, so Langflow refuses it",
        "Upload the file in the editor. If your Langflow may read any local file, "
        f"switch off {env_name('restrict_local_file_access')}.",
        reach,
        field=name,
        stops_run=stops_run,
    )


def _is_outside(path: str, storage_root: Path | None) -> bool:
    if not (path.startswith("/") or PureWindowsPath(path).drive):
        # A bare name is looked for in the current folder. Step 6 judges other relative paths.
        return not (path in ("", "..") or "/" in path or "\\" in path)
    # The worker may know the storage under another path than Langflow does, or not at all.
    return not (_OWNERS_FOLDER.search(path) or (storage_root and Path(path).is_relative_to(storage_root)))
