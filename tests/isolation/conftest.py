"""Children of real fork servers, with no Redis."""

import os
from contextlib import ExitStack, closing
from unittest import mock

import pytest

from flow_assembler import Settings
from flow_assembler.assembly import assemble_with
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.isolation.dry_runner import DryRunner
from flow_assembler.isolation.fork_server import ForkServer
from flow_assembler.isolation.isolator import Isolator
from tests.support.builder import flow, node, running


class Slot:
    """What a worker's slot does with its children."""

    def __init__(self, fork_server, settings):
        self.fork_server, self.settings, self.replaced = fork_server, settings, []
        self.isolator = Isolator(fork_server.address, settings, self.replaced.append)
        self.dry_runner = DryRunner(fork_server.address, settings, self.isolator.preloads)

    def assemble(self, saved, tenant="tenant", *, dry_run=False):
        def construct(trial):
            return self.isolator.construct(trial, tenant, JobClock(self.settings))

        return assemble_with(saved, self.settings, construct, self.dry_runner if dry_run else None)

    def run(self, statements, tenant="tenant"):
        return self.assemble(flow([node("Mine-1", code=running(statements))]), tenant)

    def value(self, expression, tenant="tenant"):
        """The expression's value in a child, as text. It comes back as the name of an input."""
        outcome = self.run(f"import os, sys, tempfile\ninputs = [MessageTextInput(name=str({expression}))]", tenant)
        assert outcome.graph, outcome.diagnostics
        return outcome.graph.vertex("Mine-1").component.inputs[0]

    def close(self):
        self.isolator.close()
        self.dry_runner.close()


def started(stack, variables=(), **given):
    """A slot with a fork server of its own, in a worker that has these variables."""
    settings = Settings(**{"precompile": False} | given)
    fork_server = stack.enter_context(ForkServer(settings))
    with mock.patch.dict(os.environ, variables):
        fork_server.ensure_ready()
    return stack.enter_context(closing(Slot(fork_server, settings)))


@pytest.fixture
def start_slot():
    with ExitStack() as stack:
        yield lambda variables=(), **settings: started(stack, variables, **settings)


@pytest.fixture
def slot(shared_fork_server):
    with closing(Slot(shared_fork_server, Settings(sandbox="off"))) as slot:
        yield slot
