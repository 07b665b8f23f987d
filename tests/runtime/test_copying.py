"""The quick copy of inputs and outputs is a true deep copy."""

from copy import deepcopy

from lfx.components.input_output import ChatInput
from lfx.components.models_and_agents.agent import AgentComponent
from lfx.io import DictInput

from flow_assembler.runtime.copying import quick_copies


def test_it_equals_pydantics_copy_and_shares_nothing_that_can_change():
    for original in (*AgentComponent.inputs, *AgentComponent.outputs, *ChatInput.inputs):
        usual = deepcopy(original)
        with quick_copies():
            quick = deepcopy(original)
        assert (quick, type(quick), quick.model_fields_set) == (usual, type(usual), usual.model_fields_set)
        assert quick.model_fields_set is not original.model_fields_set
        for name, value in vars(original).items():
            assert (vars(quick)[name] is value) == (vars(usual)[name] is value), name


def test_nested_values_are_copied_to_the_bottom():
    original = DictInput(name="rows", value={"a": [{"b": 1}]})
    with quick_copies():
        original.model_copy(deep=True).value["a"][0]["b"] = 2
    assert original.value == {"a": [{"b": 1}]}
