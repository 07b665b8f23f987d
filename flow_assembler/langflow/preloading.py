"""Loads, before the server takes traffic, what the first runs of the latest flows would have to.

It all happens on the event loop. A thread that parsed or imported beside Langflow's requests could make them fail.
"""

import gc
from collections.abc import Iterator
from contextlib import suppress

from flow_assembler.catalog.packages import provider_module
from flow_assembler.flows.reading import parse, to_bytes
from flow_assembler.langflow import database
from flow_assembler.langflow.canvas import CanvasNode, nodes_of
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.model.errors import FlowError
from flow_assembler.runtime.in_langflow import server_preloading
from flow_assembler.settings import Settings
from flow_assembler.store.redis.operations import Deadline

_MOST_FLOWS = 100
_SECONDS_FOR_FLOWS = 5
_LONGEST_SOURCE = 300_000


async def preload(settings: Settings) -> None:
    server_preloading.prepare_runs()
    try:
        await _preload_flows(settings)
    except Exception as error:
        log.warning("flow-assembler did not preload the latest flows. %s", cause_of(error))
    # What is loaded by now stays for good, and walking through it is what makes a full collection a long pause.
    gc.freeze()


async def _preload_flows(settings: Settings) -> None:
    deadline, seen = Deadline(_SECONDS_FOR_FLOWS), set[str]()
    for flow_id in await database.latest_flow_ids(_MOST_FLOWS):
        row = await database.read_flow(flow_id)
        for node in _nodes(row.canvas if row else None, settings):
            if deadline.has_passed:
                return
            code = node.fields.get("code", {}).get("value")
            if isinstance(code, str) and len(code) <= _LONGEST_SOURCE and code not in seen:
                seen.add(code)
                server_preloading.precompile(code, settings)
            for module in _provider_modules(node):
                server_preloading.import_provider(module)


def _nodes(canvas: str | None, settings: Settings) -> Iterator[CanvasNode]:
    with suppress(FlowError):  # Its verdict says why.
        yield from nodes_of(parse(to_bytes(canvas or "{}", settings), settings))


def _provider_modules(node: CanvasNode) -> Iterator[str]:
    for field in node.fields.values():
        match field:
            case {"type": "model", "value": [{"provider": str(provider)}, *_]}:
                if module := provider_module(provider, embeds=field.get("model_type") == "embedding"):
                    yield module
