"""Finds an uploaded file by its logical path, `<flow id>/<name>`."""

from pathlib import Path
from typing import NamedTuple


class FolderStorage(NamedTuple):
    """Has the one method of lfx's storage service that binding a file needs."""

    root: Path | None

    def resolve_component_path(self, path: str) -> str:
        return str(self.root / path) if self.root and "/" in path else path
