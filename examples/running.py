"""What both example schedulers do with an event: run its flow as Langflow's `/run` would, and answer the caller.

A request is the body of `/run`, and may also have `stream` and `variables`.
"""

import asyncio

from lfx.events.event_manager import EventManager
from lfx.processing.process import run_graph_internal
from lfx.schema.schema import InputValueRequest
from lfx.serialization import serialize
from replies import send, texts

from flow_assembler import Client, Event, UnavailableError, restore

RUN_SECONDS = 600
# One event loop for all runs, since models' clients keep their connections.
runner = asyncio.Runner()


async def run(client: Client, event: Event) -> dict:
    """The flow's outputs, in the form of `/run`'s response."""
    if event.status != "assembled":
        raise ValueError(" ".join(found.message for found in event.diagnostics if found.severity == "error"))
    request = client.request(event.job_id, tenant=event.tenant) if event.has_request else {"output_type": "any"}
    if not isinstance(request, dict):
        raise TypeError("The request must be a JSON object.")
    outcome = client.get(event.flow_hash, event.environment, tenant=event.tenant)
    if outcome is None:
        raise LookupError("The graph has left the cache. Submit the flow again.")

    stream, session_id = bool(request.get("stream")), request.get("session_id") or event.flow_id or event.job_id
    live = restore(
        outcome.graph,
        tweaks=request.get("tweaks") or {},
        stream=stream,
        variables=request.get("variables"),
        session_id=session_id,
        user_id=event.tenant,
        flow_id=event.flow_id,
        flow_name=event.name,
    )
    text, kind = request.get("input_value"), request.get("output_type", "chat")
    inputs = [] if text is None else [InputValueRequest(input_value=text, type=request.get("input_type", "chat"))]
    ends = [v.id for v in live.vertices if kind == "debug" or (v.is_output and (kind == "any" or kind in v.id.lower()))]
    ends = [request["output_component"]] if request.get("output_component") else ends
    tokens = EventManager(None)
    tokens.register_event("on_token", "token", lambda manager, event_type, data: send(event.job_id, "token", data))
    options = {"session_id": session_id, "stream": stream, "event_manager": tokens if stream else None}
    outputs, _ = await run_graph_internal(live, live.flow_id, inputs=inputs, outputs=ends, **options)
    return {"session_id": session_id, "outputs": serialize(outputs, to_str=True)}


def handle(client: Client, event: Event) -> None:
    """A flow that fails ends here. Only trouble with Redis is raised, so that the event comes again."""
    try:
        result = runner.run(asyncio.wait_for(run(client, event), RUN_SECONDS))
        reply, verb, detail = ("end", {"result": result}), "ran", event.job_id if event.has_request else texts(result)
    except UnavailableError:
        raise
    except Exception as error:  # Its text may quote a secret, so only the caller gets that.
        reply, verb, detail = ("error", {"error": str(error) or repr(error)}), "could not run", type(error).__name__
    # `!r` keeps a flow's text from steering the terminal.
    print(f"{verb} {event.flow_id or event.flow_hash!r}: {detail!r}", flush=True)
    if event.has_request:
        send(event.job_id, *reply)
