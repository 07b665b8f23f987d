"""The base of all that is stored or sent: frozen, JSON through orjson, tolerant of unknown keys."""

from typing import Any, Self

import orjson
from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)

    def to_json(self) -> bytes:
        return to_json(self)

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        return cls.model_validate(orjson.loads(data))


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=vars)


def clone(value: Any) -> Any:
    """A deep copy of a JSON value, many times faster than `copy.deepcopy`."""
    return orjson.loads(orjson.dumps(value))
