"""The message for a scheduler that is itself a Celery worker.

It is built here and pushed by the script that ends the job. Sending it with Celery afterwards could lose it.
"""

from base64 import b64encode
from uuid import uuid4

from flow_assembler.model.base import to_json


def celery_message(task: str, queue: str, event: bytes) -> bytes:
    """Celery's protocol 2 in kombu's envelope for Redis. The event is the one argument."""
    task_id = str(uuid4())
    return to_json(
        {
            "body": b64encode(b"[[%b],{},{}]" % event).decode(),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": {"lang": "py", "task": task, "id": task_id, "root_id": task_id, "retries": 0},
            "properties": {
                "body_encoding": "base64",
                "correlation_id": task_id,
                "delivery_tag": task_id,
                "delivery_mode": 2,
                "priority": 0,
                "delivery_info": {"exchange": "", "routing_key": queue},
            },
        }
    )
