"""Values that stand in for a user's input, a model's answer, and the outputs of a vertex that was not reached."""

from collections.abc import Iterator
from typing import Any

from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import StructuredTool
from lfx.schema.data import Data
from lfx.schema.dataframe import DataFrame
from lfx.schema.message import Message

from flow_assembler.model.graph import Json
from flow_assembler.model.stand_ins import SAMPLE

EMBEDDINGS = DeterministicFakeEmbedding(size=64)

_DEEPEST_SCHEMA = 12
_SCALARS = {"integer": 1, "number": 1.5, "boolean": True, "null": None}
_FORMATS = {
    "date": "2025-01-31",
    "date-time": "2025-01-31T12:00:00Z",
    "email": "someone@stand-in.example",
    "uri": "https://stand-in.example/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class StandInModel(BaseChatModel):
    """It answers as every chat model does in a dry run."""

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def _generate(self, *arguments: Any, **options: Any) -> Any:
        return self._generate_with_cache(*arguments, **options)

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self.bind(tools=tools, **options)


def _look_up(query: str) -> str:
    """Looks something up."""
    return SAMPLE


def sample_of_type(names: list[str], tool_name: str) -> Any:
    """For an output that declares these types. None if there is no stand-in for any."""
    for name in names:
        match name:
            case "Message":
                return Message(text=SAMPLE, sender="Machine", sender_name="AI")
            case "Data" | "JSON":
                return Data(data={"text": SAMPLE})
            case "DataFrame" | "Table":
                return DataFrame([{"text": SAMPLE}])
            case "Text" | "str":
                return SAMPLE
            case "Tool":
                return [StructuredTool.from_function(_look_up, name=tool_name)]
            case "LanguageModel":
                return StandInModel()
            case "Embeddings":
                return EMBEDDINGS
    return None


def sample_of_schema(schema: Json, root: Json, depth: int = 0) -> Any:
    """A value that fits a JSON Schema, with each property and one item in each list."""

    def inner(part: Json) -> Any:
        return sample_of_schema(part, root, depth + 1) if depth < _DEEPEST_SCHEMA else None

    match schema:
        case {"$ref": str(reference)}:
            return inner(root.get("$defs", {}).get(reference.rpartition("/")[2], {}))
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]} | {"allOf": [first, *_]}:
            return inner(first)
        case {"type": [first, *_]}:
            return inner(schema | {"type": first})
        case {"type": "object"} | {"properties": _}:
            return {name: inner(part) for name, part in schema.get("properties", {}).items()}
        case {"type": "array"}:
            return [inner(schema.get("items", {})) for _ in range(min(max(schema.get("minItems", 1), 1), 100))]
        case {"type": "integer" | "number", "minimum": value} | {"type": "integer" | "number", "maximum": value}:
            return value
        case {"type": str(kind)} if kind in _SCALARS:
            return _SCALARS[kind]
    return _FORMATS.get(schema.get("format", ""), SAMPLE[: schema.get("maxLength")])


def keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from keys_in(item)
