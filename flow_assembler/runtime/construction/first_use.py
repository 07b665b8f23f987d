"""Constructs a component of our own, so that what lfx does on first use is not charged to a job."""

import pandas

from flow_assembler.model.source import Source
from flow_assembler.runtime.construction.trial import TrialGraph
from flow_assembler.runtime.loading.classes import build_class

_CODE = """
from lfx.custom import Component
from lfx.io import BoolInput, DropdownInput, IntInput, MessageTextInput, MultilineInput, Output, SecretStrInput
from lfx.schema.message import Message

class Sample(Component):
    inputs = [
        BoolInput(name="flag"),
        DropdownInput(name="choice", options=["a"]),
        IntInput(name="number"),
        MessageTextInput(name="text"),
        MultilineInput(name="lines"),
        SecretStrInput(name="key"),
    ]
    outputs = [Output(name="out", method="answer")]

    def answer(self) -> Message: ...
"""


def construct_sample() -> None:
    TrialGraph()
    pandas.DataFrame([{"name": "tool", "tags": ["tool"], "status": True}])  # As an agent's table of tools.
    build_class(Source.of(_CODE), "Sample")()
