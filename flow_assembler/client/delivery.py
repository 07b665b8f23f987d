"""An event as a consumer group's member gets it, and keeps it during a long run."""

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast, overload

from pydantic import PrivateAttr

from flow_assembler.model.errors import ArgumentError, UnavailableError
from flow_assembler.model.outcomes import Event
from flow_assembler.store.redis.operations import Deadline

Acknowledged = TypeVar("Acknowledged")

_SHORTEST_INTERVAL_SECONDS = 0.05


class Claim(NamedTuple):
    """A consumer's hold on one event."""

    extend: Callable[[], Any]  # Blocking or async, as its client is.
    extend_blocking: Callable[[], bool]
    seconds: float


class Extension:
    """Extends from a thread, so that a component that blocks the event loop does not cost the consumer its event.

    The thread dies with the process, and another consumer then takes the event over.
    """

    def __init__(self, extend: Callable[[], bool], claim_after: float, at_most: float | None) -> None:
        if at_most is not None and not (isinstance(at_most, int | float) and at_most >= 0):
            raise ArgumentError("`at_most` must be a number of seconds, or None for no limit.")
        self._extend, self._at_most = extend, at_most
        self._interval = max(claim_after / 4, _SHORTEST_INTERVAL_SECONDS)
        self.is_lost = False  # The event has ceased to be this consumer's.

    def __enter__(self) -> Self:
        self._ended = threading.Event()
        threading.Thread(target=self._keep, args=[self._ended], name="delivery", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def _keep(self, ended: threading.Event) -> None:
        deadline = Deadline(self._at_most)
        while not (ended.is_set() or self.is_lost or deadline.has_passed):
            with suppress(UnavailableError):
                self.is_lost = not self._extend() and not ended.is_set()
            ended.wait(self._interval)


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
