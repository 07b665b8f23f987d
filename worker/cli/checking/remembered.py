"""Verdicts on disk, a file each, by flow hash and environment. It holds no graph, and so no secret.

It lies outside the project, since a download must not bring its own verdicts. Whatever goes wrong with it is a miss.
"""

import hashlib
import os
import site
import tempfile
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, Self, TypeVar

from flow_assembler.catalog.child_variables import for_children
from flow_assembler.catalog.environment import environment_id
from flow_assembler.catalog.kernel import protection_for
from flow_assembler.flows.files import FlowFile
from flow_assembler.model.base import Model, to_json
from flow_assembler.model.diagnostics import may_pass
from flow_assembler.model.outcomes import Outcome
from flow_assembler.settings import MIB, Settings
from flow_assembler.store.cache import frames
from flow_assembler.version import __file__ as version_file

MOST_BYTES = 64 * MIB
_BLOCK = 4096
_MORE_CODE = ("flow_assembler/fixes", "flow_assembler/fixing", "worker/cli/checking")


class Verdict(Model):
    """What is kept of one flow."""

    outcome: Outcome
    variables: str = ""  # A digest of the names of those that were set.


V = TypeVar("V", bound=Verdict)


class Remembered(Generic[V]):
    def __init__(self, kind: type[V], settings: Settings, *options: object, is_on: bool) -> None:
        """`options` are those that change a verdict."""
        self._kind, self._settings, self._options, self._is_on = kind, settings, options, is_on
        self._folder, self._has_grown = settings.verdict_cache_dir, False
        self._variables = hashlib.sha256(ascii(sorted(os.environ)).encode()).hexdigest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # Another command is pruning too.
            self._prune() if self._has_grown else None

    def get(self, file: FlowFile) -> V | None:
        with suppress(OSError, ValueError):
            if path := self._path(file):
                verdict = self._kind.model_validate(frames.unpack(path.read_bytes()))
                with suppress(OSError):
                    os.utime(path)
                is_due = may_pass(verdict.outcome.diagnostics) and verdict.variables != self._variables
                return verdict if self._lasts(verdict.outcome) and not is_due else None
        return None

    def put(self, file: FlowFile, verdict: V) -> None:
        with suppress(OSError):
            if self._lasts(verdict.outcome) and (path := self._path(file)):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".verdict", delete=False) as draft:
                    draft.write(frames.pack(vars(verdict) | {"variables": self._variables}))
                Path(draft.name).replace(path)
                self._has_grown = True

    def _path(self, file: FlowFile) -> Path | None:
        if not (self._is_on and file.canonical):
            return None
        return self._folder / f"{hashlib.sha256(self._context + file.canonical.hash.encode()).hexdigest()}.verdict"

    @cached_property
    def _context(self) -> bytes:
        settings, root = self._settings, Path(version_file).parents[1]
        given = for_children(settings)
        variables = {
            name: given[name] for name in given if name.startswith("LANGFLOW_") or name in settings.child_variables
        }
        code = [path.read_text("utf-8") for folder in _MORE_CODE for path in sorted((root / folder).rglob("*.py"))]
        return hashlib.sha256(
            to_json([self._kind.__name__, self._options, environment_id(settings), sorted(variables.items()), code])
        ).digest()

    def _prune(self) -> None:
        """Those that were used last stay."""
        room, files = MOST_BYTES, [(path.stat(), path) for path in self._folder.glob("*.verdict")]
        for about, path in sorted(files, key=lambda each: -each[0].st_mtime):
            if (room := room - max(about.st_size, _BLOCK)) < 0:
                path.unlink(missing_ok=True)

    def _lasts(self, outcome: Outcome) -> bool:
        """Another try would give the same. In the sandbox, all that a constructor can miss is a variable."""
        unreached = outcome.dry_run.not_reached if outcome.dry_run else ()
        references = outcome.references.items if outcome.references else ()
        return not (
            outcome.status == "failed"
            or (may_pass(outcome.diagnostics) and protection_for(self._settings) != "sandbox")
            or any(each.why in ("time", "crash") for each in unreached)
            or any(_is_edited(each.name) for each in references if each.kind == "module")
        )


@cache
def _is_edited(module: str) -> bool:
    """It lies in somebody's working folder, where it changes with no new version."""
    try:
        spec = find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return any(not place.startswith((*site.getsitepackages(), site.getusersitepackages())) for place in places)
