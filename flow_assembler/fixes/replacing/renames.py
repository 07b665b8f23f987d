"""What has been renamed in Langflow's components, by the installed class. Each old name leads to the new one."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Renames(NamedTuple):
    inputs: Mapping[str, str] = {}
    outputs: Mapping[str, str] = {}
    choices: Mapping[str, str] = {}  # In a drop-down.
    presets: Mapping[str, Any] = {}  # For new fields whose default would change what the component does.


RENAMES = {
    "AgentComponent": Renames({"agent_llm": "model"}, presets={"add_calculator_tool": False}),
    "StructuredOutputComponent": Renames({"llm": "model"}, {"structured_output_dataframe": "dataframe_output"}),
    "SmartRouterComponent": Renames({"llm": "model"}),
    "LambdaFilterComponent": Renames({"llm": "model"}),
    "URLComponent": Renames({}, {"text": "raw_results", "dataframe": "page_results"}, {"Raw HTML": "HTML"}),
    "SaveToFileComponent": Renames({"message": "input", "df": "input", "data": "input"}),
    "TypeConverterComponent": Renames(choices={"Data": "JSON", "DataFrame": "Table"}),
}
