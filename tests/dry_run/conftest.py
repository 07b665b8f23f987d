"""Dry runs in real confined children, of chat flows around one or two components."""

from contextlib import ExitStack

import pytest

from tests.isolation.conftest import started


@pytest.fixture(scope="session")
def dry():
    """Gives a flow's outcome, with its dry run."""
    with ExitStack() as stack:
        slot = started(stack, {"WORKERS_SECRET": "of-the-worker"}, dry_run_seconds=20)
        yield lambda saved: slot.assemble(saved, dry_run=True)
