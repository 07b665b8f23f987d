"""An event as a consumer group's member gets it."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast, overload

from pydantic import PrivateAttr

from flow_assembler.client.extension import Extension
from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.outcomes import Event

Acknowledged = TypeVar("Acknowledged")


class Claim(NamedTuple):
    """A consumer's hold on one event."""

    extend: Callable[[], Any]  # Blocking or async, as its client is.
    extend_blocking: Callable[[], bool]
    seconds: float


class Delivery(Event, Generic[Acknowledged]):
    """An event from `results`. Until it is acknowledged, it stays on its stream and may be delivered again."""

    _acknowledge: Callable[[], Acknowledged] = PrivateAttr()
    _claim: Claim | None = PrivateAttr(None)

    @classmethod
    def of(cls, event: Event, acknowledge: Callable[[], Any], claim: Claim | None = None) -> Self:
        delivery = cast(Self, cls.model_construct(**vars(event)))
        delivery._acknowledge, delivery._claim = acknowledge, claim
        return delivery

    def ack(self) -> Acknowledged:
        """From an `AsyncClient`, this is to be awaited."""
        return self._acknowledge()

    @overload
    def extend(self: "Delivery[None]") -> bool: ...
    @overload
    def extend(self: "Delivery[Awaitable[None]]") -> Awaitable[bool]: ...
    def extend(self) -> Any:
        """Keeps the event from other consumers for `claim_after` seconds more. From an `AsyncClient`, await it.

        False if it is too late: the event is another consumer's, a dead letter, or acknowledged.
        """
        return self._held().extend()

    def extending(self, at_most: float | None = None) -> Extension:
        """Extends the delivery for as long as a `with` or `async with` block runs, or for `at_most` seconds."""
        claim = self._held()
        return Extension(claim.extend_blocking, claim.seconds, at_most)

    def _held(self) -> Claim:
        if self._claim is None:
            raise ArgumentError("Only a delivery from `results` can be extended.")
        return self._claim
