"""The quick copy of inputs and outputs is a true deep copy."""

from collections import OrderedDict
from copy import deepcopy

from lfx.components.input_output import ChatInput
from lfx.components.models_and_agents.agent import AgentComponent
from lfx.io import DictInput

from flow_assembler.runtime.loading.copying import copy_mostly_json, quick_copies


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


def test_a_copy_of_json_keeps_what_is_shared_and_copies_whatever_else_it_meets():
    shared, other = [{"a": 1.5}], OrderedDict(b={1, 2})
    original = {"one": shared, "two": shared, "other": other, "keys": {(1, 2): None}}
    copied = copy_mostly_json(original)
    assert (copied, type(copied["other"])) == (original, OrderedDict)
    assert copied["one"] is copied["two"]
    assert copied["one"][0] is not shared[0]
    assert copied["other"]["b"] is not other["b"]
