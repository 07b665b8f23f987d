"""Notices what a constructor leaves behind in its child, so that no other flow meets it.

It catches accidents, not an attacker.
"""

import _thread
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import _bootstrap
from pathlib import Path
from typing import Any

from flow_assembler.isolation import temporary_folder
from flow_assembler.isolation.process_state import ProcessState
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.tampering import Baseline
from flow_assembler.settings import Settings

_THREAD_GRACE_SECONDS = 0.1
# When lfx first reads its settings, it sets a variable and makes a key in the home folder, which may be the child's.
_SET_BY_LFX = (b"USER_AGENT",)
_MADE_BY_LFX = ("/.cache", "/.cache/langflow", "/.cache/langflow/secret_key")
_MOST_FILES_OF_LIBRARIES = 20  # More would make each check slow.


class Leftovers:
    """What an installed package does as it is imported is no fault of the flow, and brings no warning."""

    def __init__(self, baseline: Baseline, folder: Path, shipped: frozenset[str], settings: Settings) -> None:
        """`shipped` holds the SHA-256 of sources that are known to leave nothing. A job of them is checked once."""
        self._shipped, self._is_shipped = shipped, False
        self._baseline, self._folder, self._settings = baseline, folder, settings
        self._state = self._at_birth = ProcessState.now()
        self._files: temporary_folder.Contents | None = {}
        self._is_importing = False
        self.is_spoilt = False  # The child must take no other job.

    def watch_imports(self, around_each: Callable[[], AbstractContextManager[None]]) -> None:
        """Python has no public hook for the end of an import. This function runs only for a module not yet loaded."""
        load, main_thread = _bootstrap._find_and_load_unlocked, threading.get_ident()  # type: ignore[attr-defined]

        def load_apart(*arguments: Any) -> Any:
            if self._is_importing or threading.get_ident() != main_thread:
                return load(*arguments)
            self._is_importing = True
            try:
                with self._importing(), around_each():
                    return load(*arguments)
            finally:
                self._is_importing = False

        _bootstrap._find_and_load_unlocked = load_apart  # type: ignore[attr-defined]

    def before(self, source: Source) -> None:
        self._is_shipped = source.sha256 in self._shipped
        if not self._is_shipped:
            self._baseline.expect(source)

    def after(self, *, is_last: bool) -> list[DiagnosticDraft]:
        """What the constructor has left since `before`."""
        drafts = self._check() if is_last or not self._is_shipped else []
        return [] if self._is_shipped else drafts

    def _check(self) -> list[DiagnosticDraft]:
        """Files need no warning: they go with the child."""
        if _thread._count() > self._state.threads:  # An executor that is dropped ends its threads a moment later.
            deadline = time.monotonic() + _THREAD_GRACE_SECONDS
            while _thread._count() > self._state.threads and time.monotonic() < deadline:
                time.sleep(0.002)
        drafts = []
        if patch := self._baseline.check():
            drafts.append(patch)
            self._baseline.accept()
        if (state := ProcessState.now()) != self._state:
            by_lfx = {name: value for name, value in state.variables.items() if name in _SET_BY_LFX}
            expected = self._state._replace(variables=self._state.variables | by_lfx)
            drafts += map(_left_behind, state.changes_since(expected))
            self._state = state
        if (files := self._files_now()) != self._files:
            self._files, self.is_spoilt = files, True
            if files is None:
                drafts.append(temporary_folder.overfull(self._settings))
        self.is_spoilt |= bool(drafts)
        return drafts

    def after_job(self) -> None:
        """Takes back the variables that imports or lfx have set. A flow that fails without them gets a fresh child."""
        if self._state.variables != self._at_birth.variables:
            for name in os.environb.keys() - self._at_birth.variables.keys():
                del os.environb[name]
            os.environb.update(self._at_birth.variables)
            self._state = self._state._replace(variables=self._at_birth.variables)

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """Moves what is expected by as much as the import changes, and leaves the constructor's own changes to show."""
        before, has_own_patch = ProcessState.now(), self._baseline.check()
        has_own_files = self._files_now() != self._files
        # A module from a folder that the flow has added would stay loaded, even once the path is put back.
        self.is_spoilt |= before.import_path != self._state.import_path
        try:
            yield
        finally:
            if not has_own_patch:
                self._baseline.accept()
            if (now := ProcessState.now()) != before:
                self._state = self._state.moved(before, now)
                self.is_spoilt |= now._replace(variables=before.variables, import_path=before.import_path) != before
            if not has_own_files and (files := self._files_now()) and len(files) <= _MOST_FILES_OF_LIBRARIES:
                self._files = files

    def _files_now(self) -> temporary_folder.Contents | None:
        files = temporary_folder.contents(self._folder, self._settings.child_disk_bytes)
        return files and {path: about for path, about in files.items() if not path.endswith(_MADE_BY_LFX)}


def _left_behind(cause: str) -> DiagnosticDraft:
    hint = "Undo that before the constructor ends. In Langflow it would reach other flows."
    return DiagnosticDraft(code="component-left-state", cause=cause, hint=hint, field="code")
