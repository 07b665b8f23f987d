"""The id of all that decides an outcome besides the flow: our code, the installed packages and the policy."""

import hashlib
import os
import pkgutil
import platform
import site
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from flow_assembler.catalog import installation
from flow_assembler.catalog.kernel import protection_for
from flow_assembler.model.base import to_json
from flow_assembler.settings import Settings
from flow_assembler.version import FORMAT, __version__

_POLICY = {
    "allow_custom_components",
    "substitute_outdated_component_code",
    "block_code_interpreter_components",
    "blocked_components",
    "restrict_local_file_access",
    "storage_root",
    "child_variables",
    "child_disk_bytes",
    "sandbox_readable",
    "dry_run_seconds",
    "dry_run_vertices",
}
# An install from git keeps its version while its code changes, so the code that gives verdicts counts too.
_OWN_CODE = ("assembly", "catalog", "flows", "inspections", "isolation", "model", "pipeline", "recording", "runtime")


def environment_id(settings: Settings) -> str:
    """Equal on machines that hold the same packages, wherever they keep them."""
    facts = [
        FORMAT,
        __version__,
        _own_digests(Path(__file__).parents[1]),
        platform.python_version(),
        _importable_names(),
        settings.model_dump(mode="json", include=_POLICY),
        protection_for(settings),
        sorted(each for each in os.environ.items() if each[0].startswith("LANGFLOW_SSRF_")),
        [_digest(path) for path in installation.operator_files(settings)],
    ]
    return hashlib.sha256(to_json(facts)).hexdigest()[:16]


def _own_digests(package: Path) -> list[str | None]:
    paths = sorted(package.rglob("*.py"))
    return [_digest(path) for path in paths if path.relative_to(package).with_suffix("").parts[0] in _OWN_CODE]


def _importable_names() -> list[str]:
    """Distributions, and modules put beside them by hand. `sys.path` would add whichever folder we started in."""
    folders = [*site.getsitepackages(), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    installed = {
        f"{about['Name']} {about['Version']}" for each in distributions(path=folders) if (about := each.metadata)
    }
    return sorted(installed | {module.name for module in pkgutil.iter_modules(folders)})


def _digest(path: Path) -> str | None:
    with suppress(OSError):  # The catalog reports a file that it cannot read.
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return None
