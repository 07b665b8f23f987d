"""A producer and a scheduler that nobody has upgraded. Prints what they saw."""

import asyncio
import json
import sys
from pathlib import Path

import flow_assembler
from flow_assembler import AsyncClient, Client, restore

FLOWS = {path.stem: path.read_bytes() for path in sorted(Path("examples/flows").glob("*.json"))}


def produce(tenant):
    with Client() as client:
        for name, flow in FLOWS.items():
            event = client.wait(client.submit(flow, flow_id=name, tenant=tenant), 120, tenant=tenant)
            assert client.latest(name, tenant=tenant) == event
            hit = client.assemble(flow, tenant=tenant)
            yield name, [event.status, hit.status, hit.cached]


async def schedule():
    said = {}
    async with AsyncClient() as client:
        async for event in client.results("released", timeout=0.2):
            outcome = await client.get(event.flow_hash, event.environment, tenant=event.tenant)
            if outcome.graph:
                graph = restore(outcome.graph)
                await graph.arun([{}])
                ends = map(graph.get_vertex, outcome.graph.output_vertices)
                said[event.flow_id] = [result.text for end in ends for result in end.results.values()]
            else:
                said[event.flow_id] = sorted({found.code for found in event.diagnostics if found.severity == "error"})
            await event.ack()
    return said


if __name__ == "__main__":
    assert Path(flow_assembler.__file__).is_relative_to(Path.cwd()), "Another tree's code was imported."
    print(json.dumps({"produced": dict(produce(sys.argv[1])), "scheduled": asyncio.run(schedule())}))
