"""The facts about a release of lfx on which a verdict depends. `runtime/releases.py` has their values."""

from typing import NamedTuple


class Release(NamedTuple):
    version: str
    # Field types of later releases, which this one refuses.
    unknown_field_types: frozenset[str]
    # With custom components off, a shipped type with other code runs the installed code. If not, it is refused.
    substitutes_outdated_code: bool
    # Of several component classes in one source, the node's type names the one that runs. If not, the first does.
    chooses_class_by_type: bool
    # The default of LANGFLOW_RESTRICT_LOCAL_FILE_ACCESS.
    restricts_local_files: bool
