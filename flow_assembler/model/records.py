"""All that follows from one node and its own edges. `pipeline/units.py` says what it is made from."""

from typing import Literal, NamedTuple

from flow_assembler.model.base import Model, to_json
from flow_assembler.model.construction import Construction
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.graph import Json
from flow_assembler.model.references import Reference

# How far a run has to get with a vertex to meet a fault. Only the whole flow tells whether each run does.
Reach = Literal["loaded", "due", "built"]


class Part(NamedTuple):
    """Some of a flow's units, whose records can be made without the rest."""

    digests: dict[str, str]  # Of those whose records are wanted, by vertex id.
    sources: dict[str, str]
    data: bytes


class Finding(Model):
    step: str
    diagnostic: Diagnostic
    reach: Reach = "built"


class Needs(Model):
    """What a vertex refers to and uses, as if every run built it."""

    references: list[Reference]
    imports: list[Reference]  # Needed all the same if no run comes to it.
    empty_fields: dict[str, str]  # The labels of those that Langflow may fill from a variable.
    models: list[str]
    modules: list[str]
    variables: list[str]


class Verdict(Model):
    construction: Construction | None  # None if it was not tried.
    findings: list[Finding]
    needs: Needs


class Record(NamedTuple):
    verdict: Verdict
    vertex: Json | bytes  # The JSON of its `Vertex`.

    @property
    def written(self) -> bytes:
        return self.vertex if isinstance(self.vertex, bytes) else to_json(self.vertex)
