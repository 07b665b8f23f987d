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

    def create(self, worker: Any) -> None:
        # A step's own `register_with_event_loop` would come before the pool's, which would undo it.
        register_pool = worker.pool.register_with_event_loop

        def register(hub: Any) -> None:
            register_pool(hub)
            _prefer_the_first_processes(hub)
            # The transport looks at the slots whenever the loop wakes.
            hub.call_repeatedly(SPARE_AFTER_SECONDS, lambda: None)

        worker.pool.register_with_event_loop = register


def _prefer_the_first_processes(hub: Any) -> None:
    """Celery would give a job to any idle one. This way the spare stays small: it shares its pages until it works."""
    hand_out = hub.consolidate_callback
    # By when each was first ready, not by number: a job may come while the others still start.
    ranks: dict[int, int] = {}

    def hand_out_in_order(pipes: list[int]) -> None:
        for pipe in sorted(pipes, key=lambda pipe: ranks.setdefault(pipe, len(ranks))):
            hand_out([pipe])

    hub.consolidate_callback = hand_out_in_order
