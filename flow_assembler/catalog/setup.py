"""This process's packages and policy, in the form in which Langflow's and the workers' are compared."""

import os
import platform
import re
from functools import cache
from importlib.metadata import distributions

from flow_assembler.model.release import Release

# Settings that have the same name in Langflow and here.
_SHARED_POLICY = (
    "allow_custom_components",
    "block_code_interpreter_components",
    "restrict_local_file_access",
    "substitute_outdated_component_code",
)


def setup_of(settings: object, release: Release) -> dict[str, str]:
    """Each package's version, and the value of each of Langflow's variables. `settings` are ours or Langflow's."""
    flags = {name: getattr(settings, name, None) for name in _SHARED_POLICY}
    if flags["restrict_local_file_access"] is None:
        flags["restrict_local_file_access"] = release.restricts_local_files
    if not release.substitutes_outdated_code:
        del flags["substitute_outdated_component_code"]
    policy = {f"LANGFLOW_{name.upper()}": str(value).lower() for name, value in flags.items()}
    return _versions() | policy | _ssrf_policy()


@cache
def _versions() -> dict[str, str]:
    versions = {"python": ".".join(platform.python_version_tuple()[:2])}
    for each in distributions():
        if (about := each.metadata) and "Name" in about and "Version" in about:
            versions.setdefault(re.sub("[_.]", "-", about["Name"]).lower(), about["Version"])
    return versions


def _ssrf_policy() -> dict[str, str]:
    """A dry run goes by these."""
    policy = {"LANGFLOW_SSRF_PROTECTION_ENABLED": "true"}
    for name, value in os.environ.copy().items():
        if name.startswith("LANGFLOW_SSRF_") and value:
            policy[name] = ",".join(sorted(part.strip() for part in value.lower().split(",")))
    return policy
