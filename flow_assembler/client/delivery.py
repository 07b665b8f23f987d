"""An event as a consumer group's member gets it."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, cast

from pydantic import PrivateAttr

from flow_assembler.model.outcomes import Event

Acknowledged = TypeVar("Acknowledged")


class Delivery(Event, Generic[Acknowledged]):
    """An event from `results`. Until it is acknowledged, it stays on its stream and may be delivered again."""

    _acknowledge: Callable[[], Acknowledged] = PrivateAttr()

    @classmethod
    def of(cls, event: Event, acknowledge: Callable[[], Any]) -> Self:
        delivery = cast(Self, cls.model_construct(**vars(event)))
        delivery._acknowledge = acknowledge
        return delivery

    def ack(self) -> Acknowledged:
        """From an `AsyncClient`, this is to be awaited."""
        return self._acknowledge()
