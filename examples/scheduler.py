"""A scheduler in a consumer group: it runs each flow that was assembled, and prints each failure.

    python examples/scheduler.py [--no-saves] [--idle-exit SECONDS]

It runs a flow on every save, past ones too, unless given --no-saves. It never runs a warm-up.
It finds Redis through FLOW_ASSEMBLER_REDIS_URL. Start several, and they share the events.
"""

import argparse
import asyncio

from flow_assembler import AsyncClient, Event, restore


async def run(client: AsyncClient, event: Event) -> dict[str, str]:
    """What each of the flow's outputs says."""
    outcome = await client.get(event.flow_hash, event.environment, tenant=event.tenant)
    if outcome is None:
        raise LookupError("The graph has left the cache.")  # Its producer has to submit it again.
    graph = restore(outcome.graph, flow_id=event.flow_id)
    await graph.arun([{}])
    ends = [graph.get_vertex(vertex_id) for vertex_id in outcome.graph.output_vertices]
    return {end.id: result.text for end in ends for result in end.results.values()}


async def main(reasons: set[str], idle_exit: float | None) -> None:
    async with AsyncClient() as client:
        async for event in client.results("example-scheduler", timeout=idle_exit):
            # `!r` keeps a flow's text from steering the terminal.
            flow = event.flow_id or event.flow_hash
            if event.status == "assembled" and event.reason in reasons:
                try:
                    print(f"ran {flow!r}: {await run(client, event)!r}", flush=True)
                except Exception as error:
                    # Only its type, since a component's error may quote a secret.
                    print(f"could not run {flow!r}: {type(error).__name__}", flush=True)
            for found in event.diagnostics:
                if found.severity == "error":
                    print(f"{event.status} {flow!r}: {found.code}: {found.message!r}", flush=True)
            # Last, so that another scheduler takes the event over if this one dies on the way.
            await event.ack()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--no-saves", action="store_true", help="run only jobs submitted with the reason `run`")
    parser.add_argument("--idle-exit", type=float, metavar="SECONDS", help="stop after this long with no event")
    options = parser.parse_args()
    asyncio.run(main({"run"} if options.no_saves else {"run", "save"}, options.idle_exit))
