"""A scheduler that is itself a Celery worker, and gets events through `notify` on its own queue.

    cd examples
    celery -A celery_scheduler worker --queues scheduler
    python celery_scheduler.py flows/greeting.json

Both need FLOW_ASSEMBLER_REDIS_URL: the queue lies in the assembler's own Redis database.
"""

import os
import sys
from pathlib import Path

from celery import Celery

from flow_assembler import Client, Event

app = Celery("scheduler", broker=os.environ["FLOW_ASSEMBLER_REDIS_URL"])
client = Client()


@app.task(name="scheduler.on_event", acks_late=True)
def on_event(fields: dict) -> None:
    """May be called twice for one job, so real work should be keyed by `job_id`."""
    event = Event.model_validate(fields)
    outcome = client.get(event.flow_hash, event.environment, tenant=event.tenant) if event.flow_hash else None
    if outcome and outcome.graph:
        print(f"job {event.job_id}: start in this order: {outcome.graph.layers}")
    else:
        print(f"job {event.job_id}: {event.status}: {[found.code for found in event.diagnostics]}")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(client.submit(Path(path).read_bytes(), notify=(on_event.name, "scheduler")))
