"""What a dry run sent to models and gave as its answers, in a form that is the same from run to run."""

import hashlib
import re
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from flow_assembler.model.dry_run import ModelCall
from flow_assembler.model.graph import Json

_OF_THE_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+]+)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]+")
_NAMES = ("model_name", "model", "model_id", "deployment_name")
_ADDRESSES = ("openai_api_base", "azure_endpoint", "anthropic_api_url", "base_url", "endpoint_url", "url")


def model_call(model: Any, messages: list[Any], options: Json) -> ModelCall:
    name, address = (next(filter(None, map(vars(model).get, keys)), "") for keys in (_NAMES, _ADDRESSES))
    tools = [convert_to_openai_tool(tool).get("function", {}) for tool in options.get("tools") or ()]
    return ModelCall(
        model=digest([name, address]),
        prompt=digest([(message.type, str(message.text)) for message in messages]),
        tools={
            str(tool.get("name")): digest([tool.get("description"), *tool.get("parameters", {}).get("properties", ())])
            for tool in tools
        },
    )


def answer(vertex: Any) -> str:
    return digest([getattr(result, "text", None) for result in vertex.results.values()])


def digest(value: object) -> str:
    return hashlib.sha256(_OF_THE_MOMENT.sub("", ascii(value)).encode()).hexdigest()[:16]
