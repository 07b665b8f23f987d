"""One pool process beyond the slots, so that no run request waits for a save. `QueueOrder` says when it is used."""

from typing import Any

from celery import bootsteps

from worker.broker.queue_order import SPARE_AFTER_SECONDS, needs_spare


class SpareStep(bootsteps.StartStopStep):
    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        # Celery makes all steps before it has any of them create its part, so the pool is not sized yet.
        if needs_spare([queue.alias for queue in worker.app.amqp.queues.consume_from.values()]):
            worker.min_concurrency += 1

    def register_with_event_loop(self, _worker: Any, hub: Any) -> None:
        hand_out = hub.consolidate_callback

        def to_the_first_idle_process(pipes: list[int]) -> None:
            """Celery would take any. This way the spare stays small, since it shares its pages until it works."""
            for pipe in sorted(pipes):
                hand_out([pipe])

        hub.consolidate_callback = to_the_first_idle_process
        # The transport looks at the slots whenever the loop wakes.
        hub.call_repeatedly(SPARE_AFTER_SECONDS, lambda: None)
