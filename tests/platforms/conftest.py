import shutil

import pytest

from tests.harness import preloaded
from tests.harness.processes import ROOT


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    """What the test starts after this call is a new interpreter, in which our code sees that system."""

    def simulate(system):
        folder = tmp_path / "simulation"
        folder.mkdir()
        shutil.copy(ROOT / "tests/harness/other_system.py", folder / "sitecustomize.py")
        monkeypatch.setenv("PYTHONPATH", f"{folder}:{preloaded.python_path_without_parents()}".rstrip(":"))
        monkeypatch.setenv("SIMULATED_SYSTEM", system)
        if system == "win32":
            monkeypatch.setenv("PYTHONWARNDEFAULTENCODING", "1")

    return simulate
