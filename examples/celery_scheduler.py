"""A scheduler that is itself a Celery worker, and gets events through `notify` on its own queue.

    cd examples
    celery -A celery_scheduler worker --queues scheduler
    python celery_scheduler.py flows/greeting.json '{"tweaks": {"Greet": {"text": "moon"}}}'

Both need FLOW_ASSEMBLER_REDIS_URL: the queue lies in the assembler's own Redis database.
"""

import os
import re
import sys
from urllib.parse import quote

from celery import Celery
from replies import behind_sentinels, call

from flow_assembler import Client, Event, UnavailableError

url = os.environ["FLOW_ASSEMBLER_REDIS_URL"]
if url.startswith("unix:"):  # Celery has its own names for a socket and its database.
    url = re.sub(r"(?<=[?&])db=", "virtual_host=", url.replace("unix:", "redis+socket:", 1))
app = Celery("scheduler", broker=url, include=["running"])
if "+sentinel://" in url:  # Celery takes one URL for each Sentinel, and the rest as settings.
    places, service, for_sentinels, options = behind_sentinels(url)
    login = ":".join(quote(options.get(name, ""), safe="") for name in ("username", "password"))
    app.conf.update(
        broker_url=";".join(f"sentinel://{login}@{host}:{port}/{options.get('db', 0)}" for host, port in places),
        broker_transport_options={"master_name": service, "sentinel_kwargs": for_sentinels},
        broker_use_ssl=options.get("ssl")
        and {"ssl_cert_reqs": "required"} | {name: value for name, value in options.items() if name.startswith("ssl_")},
        broker_channel_error_retry=True,
    )
client = Client()


@app.task(name="scheduler.on_event", acks_late=True, autoretry_for=[UnavailableError], retry_backoff=True)
def on_event(fields: dict) -> None:
    """May be called twice for one job, so real work should be keyed by `job_id`."""
    from running import handle  # The worker has loaded it, and a caller is spared the import of lfx.

    event = Event.model_validate(fields)
    if event.reason == "run":  # A save may `notify` too, and nobody has asked for that to be run.
        handle(client, event)
    client.drop_request(event.job_id, tenant=event.tenant)


if __name__ == "__main__":
    call(*sys.argv[1:], notify=(on_event, "scheduler"))
