"""The base of all that is stored or sent: frozen, JSON through orjson, tolerant of unknown keys."""

import threading
from typing import Any, Self

import orjson
from pydantic import BaseModel, ConfigDict

_building = threading.RLock()


class Model(BaseModel):
    # Building a model takes milliseconds, and a command uses few of them.
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True, defer_build=True)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        """A model's first use calls this. In two threads at once, pydantic's own may validate it as its base class."""
        with _building:
            return super().model_rebuild(**options)

    def to_json(self) -> bytes:
        return to_json(self)

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        return cls.model_validate(orjson.loads(data))


def build_models(base: type[Model] = Model) -> None:
    """For a process that is about to fork, so that no fork has to build them."""
    for model in base.__subclasses__():
        model.model_rebuild()
        build_models(model)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=vars)


def clone(value: Any) -> Any:
    """A deep copy of a JSON value, many times faster than `copy.deepcopy`."""
    return orjson.loads(orjson.dumps(value))
