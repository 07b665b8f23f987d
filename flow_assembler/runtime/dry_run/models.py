"""Has every provider's chat models and embeddings answer at once. Their own constructors and parsers still run."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from flow_assembler.model.graph import Json
from flow_assembler.model.stand_ins import SAMPLE
from flow_assembler.runtime.dry_run.contacts import Contacts
from flow_assembler.runtime.dry_run.samples import EMBEDDINGS, keys_in, sample_of_schema
from flow_assembler.runtime.dry_run.transcript import model_call

# Where providers take the schema of an answer.
_SCHEMA_OPTIONS = ("response_format", "response_json_schema", "response_schema", "format", "output_format")
_USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def replace_models(stack: ExitStack, contacts: Contacts) -> None:
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
        message = _answer(options)
        with suppress(Exception):  # A provider's own kind of tool must not fail the run.
            contacts.calls.append(model_call(model, messages, options))
        contacts.now.model_answered = True
        contacts.now.schema_keys.update(keys_in([call["args"] for call in message.tool_calls]))
        contacts.now.schema_keys.update(keys_in(message.additional_kwargs.get("parsed")))
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def agenerate(*arguments: Any, **options: Any) -> Any:
        return generate(*arguments, **options)

    def embed_documents(_model: Any, texts: list[str], *_: Any, **__: Any) -> Any:
        contacts.now.model_answered = True
        return EMBEDDINGS.embed_documents(texts)

    def embed_query(model: Any, text: str, *_: Any, **__: Any) -> Any:
        return embed_documents(model, [text])[0]

    def replace_embeddings(kind: Any, /, **options: Any) -> None:
        if kind is not type(EMBEDDINGS):
            inherited = {name: getattr(Embeddings, name) for name in ("aembed_documents", "aembed_query")}
            own = {"embed_documents": embed_documents, "embed_query": embed_query} | inherited
            for name in own.keys() & vars(kind).keys():
                stack.enter_context(patch.object(kind, name, own[name]))

    chat: Json = {
        "_generate_with_cache": generate,
        "_agenerate_with_cache": agenerate,
        "_should_stream": lambda *_, **__: False,
    }
    stack.enter_context(patch.multiple(BaseChatModel, **chat))
    stack.enter_context(patch.object(Embeddings, "__init_subclass__", classmethod(replace_embeddings)))
    for kind in list(_subclasses(Embeddings)):
        replace_embeddings(kind)


def _answer(options: Json) -> Any:
    if options.get("tools") and (tool := _forced_tool(options["tools"], options.get("tool_choice"))):
        arguments = sample_of_schema(tool.get("parameters", {}), tool.get("parameters", {}))
        calls = [{"name": tool["name"], "args": arguments, "id": "stand-in"}]
        return AIMessage("", tool_calls=calls, usage_metadata=_USAGE)
    if asked := next(filter(None, map(options.get, _SCHEMA_OPTIONS)), None):
        schema = _schema_in(asked)
        value = sample_of_schema(schema, schema)
        return AIMessage(json.dumps(value), additional_kwargs={"parsed": value}, usage_metadata=_USAGE)
    return AIMessage(SAMPLE, usage_metadata=_USAGE)


def _forced_tool(tools: list[Any], choice: Any) -> Json | None:
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    functions = [convert_to_openai_tool(tool)["function"] for tool in tools]
    # Older releases' Structured Output offers its schema as the only tool, and trusts the model to call it.
    is_schema = [list(each.get("parameters", {}).get("properties", ())) for each in functions] == [["objects"]]
    if choice in (None, False, "auto", "none") and not is_schema:
        return None
    forced: Json = next((each for each in functions if each["name"] == choice), functions[-1])
    return forced


def _schema_in(asked: Any) -> Json:
    match asked:
        case {"json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)} | ({"properties": _} as schema):
            return dict(schema)
        case type():
            return dict(convert_to_openai_tool(asked)["function"]["parameters"])
    return {"type": "object"}  # Any JSON.


def _subclasses(kind: Any) -> Iterator[type]:
    for each in kind.__subclasses__():
        yield each
        yield from _subclasses(each)
