"""`check`: the pipeline with no Redis. Components still run in a child process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from flow_assembler.assembly import assemble_with, vertices_with_code
from flow_assembler.flows.files import FlowFile, read_flows
from flow_assembler.isolation.child_handle import JobClock
from flow_assembler.isolation.fork_server import Template
from flow_assembler.isolation.isolator import Isolator
from flow_assembler.model.construction import Answer
from flow_assembler.model.graph import Graph
from flow_assembler.model.outcomes import Outcome
from flow_assembler.pipeline.nodes import Node
from flow_assembler.settings import Settings
from flow_assembler.store.keys import DEFAULT_TENANT
from worker.cli.output.tally import Tally, count_for_the_bar


def check(settings: Settings, paths: Sequence[str], *, instantiate: bool, strict: bool, as_json: bool) -> int:
    tally = Tally(count_for_the_bar(paths, settings), as_json=as_json)
    with local_assembler(settings, instantiate=instantiate) as assemble, tally:
        for file in read_flows(paths, settings=settings):
            outcome = assemble(file)
            tally.add(file, _with_warnings_as_errors(outcome) if strict else outcome)
    return tally.exit_status


@contextmanager
def local_assembler(settings: Settings, *, instantiate: bool) -> Iterator[Callable[[FlowFile], Outcome]]:
    """lfx is loaded only when the first component is to be constructed."""
    template = Template(settings.model_copy(update={"precompile": False}))
    with template, closing(Isolator(template.address, settings)) as isolator:

        def construct(graph: Graph, _nodes: Mapping[str, Node]) -> dict[str, Answer]:
            template.ensure_ready()
            return isolator.construct(graph, vertices_with_code(graph), DEFAULT_TENANT, JobClock(settings))

        def assemble(file: FlowFile) -> Outcome:
            if file.fault:
                return Outcome.judge([file.fault])
            return assemble_with(file.data, settings, construct if instantiate else None)

        yield assemble


def _with_warnings_as_errors(outcome: Outcome) -> Outcome:
    raised = [
        found.model_copy(update={"severity": "error"}) if found.severity == "warning" else found
        for found in outcome.diagnostics
    ]
    return Outcome.judge(raised, outcome.flow_hash, outcome.graph)
