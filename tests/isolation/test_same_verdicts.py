"""The sandbox changes no verdict on what Langflow ships. `make test-releases` runs this on the older releases too."""

import sys
from contextlib import ExitStack

import pytest

from tests.isolation.conftest import started
from tests.support.builder import flow
from tests.support.installed import component_index, shipped_node, starter_flows

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")]

LEAVING = {"component-left-state", "component-patched-runtime"}


@pytest.fixture(scope="module")
def slots():
    """A component may be the first to import Langflow's routes, which is slow."""
    with ExitStack() as stack:
        yield [started(stack, sandbox=each, component_timeout_seconds=300) for each in ("off", "on")]


def assert_same(slots, saved):
    off, on = (slot.assemble(saved) for slot in slots)
    assert (on.status, on.diagnostics, on.graph) == (off.status, off.diagnostics, off.graph)
    assert on.status != "failed"
    assert not LEAVING & {found.code for found in on.diagnostics}
    assert ["fault" in slot.replaced for slot in slots] == [False, False]


@pytest.fixture(autouse=True)
def _no_replacements_yet(slots):
    for slot in slots:
        slot.replaced.clear()


@pytest.mark.parametrize("name", starter_flows())
def test_a_starter_flow(name, slots):
    assert_same(slots, starter_flows()[name])


@pytest.mark.parametrize("type", component_index())
def test_a_shipped_component_alone(type, slots):
    assert_same(slots, flow([shipped_node(f"{type}-1", type)]))
