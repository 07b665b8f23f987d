"""Makes the records of a part of a flow: binds, constructs and inspects each of its vertices."""

from collections.abc import Callable, Mapping

from flow_assembler.catalog.components import load_catalog, load_policy
from flow_assembler.inspections import inspect
from flow_assembler.inspections.inspected import BoundVertex, Setup
from flow_assembler.inspections.needs import needs_of
from flow_assembler.model.construction import Construction, DiagnosticDraft, Trial
from flow_assembler.model.records import Part, Record, Verdict
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline import bind_part
from flow_assembler.pipeline.stored import trial_of
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings

# After a construction with no verdict it may leave out the rest.
Instantiator = Callable[[Trial], Mapping[str, Construction]]

_NO_CODE = Construction(
    diagnostics=[
        DiagnosticDraft(
            code="missing-code",
            cause="holds no code, as in flows saved before Langflow 1.0",
            hint="Replace it with a current component in Langflow.",
            field="code",
        )
    ]
)


def setup_of(settings: Settings) -> Setup:
    return Setup(settings, load_catalog(settings), installed_release())


def make_records(part: Part, settings: Settings, construct: Instantiator | None, watch: Stopwatch) -> dict[str, Record]:
    setup = setup_of(settings)
    bound, edges = bind_part(part, load_policy(settings), setup.release)
    watch.lap("params")
    constructions: dict[str, Construction] = {}
    if construct:
        constructions = {stored["id"]: _NO_CODE for *_, stored in bound if not stored["source_sha256"]}
        constructions |= construct(trial) if (trial := trial_of(bound, edges, part.digests)).wanted else {}
        watch.lap("instantiate")
    records = {}
    for unit, binding, stored in bound:
        if stored["id"] in part.digests:
            construction = constructions.get(stored["id"])
            inspect(vertex := BoundVertex(unit, binding, construction, setup))
            verdict = Verdict(construction=construction, findings=vertex.findings, needs=needs_of(vertex))
            component = construction and construction.component
            records[stored["id"]] = Record(verdict, stored | {"component": component})
    watch.lap("inspect")
    return records
