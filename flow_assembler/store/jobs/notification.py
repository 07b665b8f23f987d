"""Where a scheduler that is itself a Celery worker gets its task. The script that ends the job pushes that."""

from typing import Any, Protocol

from flow_assembler.model.errors import ArgumentError
from flow_assembler.settings import Settings
from flow_assembler.store.keys import checked


class CeleryTask(Protocol):
    name: str
    app: Any


# The task and its queue. A task that is given by name may be followed by its app's `global_keyprefix`.
Notify = tuple[str | CeleryTask, str] | tuple[str, str, str]


def notify_options(notify: Notify | None, settings: Settings) -> dict[str, str]:
    """As submit.lua takes them."""
    match notify:
        case None:
            return {}
        case [object(name=task, app=app), queue]:
            keyprefix = app.conf.broker_transport_options.get("global_keyprefix")
        case [str(task), queue]:
            keyprefix = ""
        case [str(task), queue, keyprefix]:
            pass
        case _:
            raise ArgumentError("`notify` must be a Celery task or its name, and its queue.")
    task, queue = checked(task, "notify"), checked(queue, "notify")
    keyprefix = checked(keyprefix, "global_keyprefix") if keyprefix else ""
    if (keyprefix + queue).startswith(f"{settings.prefix}:"):
        raise ArgumentError(f"The queue in `notify` may not start with `{settings.prefix}:`; those keys are ours.")
    return {"notify_task": task, "notify_queue": queue, "notify_keyprefix": keyprefix}
