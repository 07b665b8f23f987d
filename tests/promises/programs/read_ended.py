"""Prints what the public client makes of a tenant's ended jobs, and of the events on the streams."""

import json
import sys

from flow_assembler import Client

tenant, *jobs = sys.argv[1:]
with Client() as client:
    waited = [client.wait(job, 0, tenant=tenant) for job in jobs]
    streamed = list(client.results("released", timeout=0))
seen = {"waited": waited, "streamed": streamed}
print(json.dumps({how: [[e.status, *(d.code for d in e.diagnostics)] for e in seen[how]] for how in seen}))
