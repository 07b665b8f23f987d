"""A file outside Langflow's storage, which it refuses to load while access to local files is restricted."""

import re
from pathlib import Path, PureWindowsPath

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.settings import env_name

# Storage keeps each file in a folder named for a user or a flow.
_OWNERS_FOLDER = re.compile(r"[/\\][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[/\\]", re.IGNORECASE)


def inspect(flow: InspectedFlow) -> None:
    restricted = flow.settings.restrict_local_file_access
    if not (flow.release.restricts_local_files if restricted is None else restricted):
        return
    for vertex_id, binding in flow.bindings.items():
        for name, param in binding.params.items():
            if param["kind"] == "file":
                paths = param["path"] if isinstance(param["path"], list) else [param["path"]]
                if any(_is_outside(path, flow.settings.storage_root) for path in paths):
                    vertex = flow.vertices[vertex_id]
                    flow.report(
                        "file-outside-storage",
                        vertex,
                        f"has a path in its field {vertex.node.field_label(name)} that is no uploaded file's, "
                        "so Langflow refuses it",
                        "Upload the file in the editor. If your Langflow may read any local file, "
                        f"switch off {env_name('restrict_local_file_access')}.",
                        field=name,
                        stops_run=True,  # lfx looks at every path before any vertex runs.
                    )


def _is_outside(path: str, storage_root: Path | None) -> bool:
    if not (path.startswith("/") or PureWindowsPath(path).drive):
        # A bare name is looked for in the current folder. Step 5 judges other relative paths.
        return not (path in ("", "..") or "/" in path or "\\" in path)
    # The worker may know the storage under another path than Langflow does, or not at all.
    return not (_OWNERS_FOLDER.search(path) or (storage_root and Path(path).is_relative_to(storage_root)))
