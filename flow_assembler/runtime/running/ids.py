"""Stand-ins for a tenant or a flow id that is no UUID. Ours may be any text, but parts of lfx parse them."""

import uuid
from typing import Any, Self


def is_uuid(value: object) -> bool:
    try:
        uuid.UUID(str(value))
    except ValueError:
        return False
    return True


def uuid_of(name: object) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_OID, str(name))


def user_for_lookups(user_id: Any) -> Any:
    """A user for whom lfx will look up a model provider's variables, which it does only for a UUID."""
    if user_id is None:
        return uuid.uuid4()
    return user_id if is_uuid(user_id) else _NamedUser(str(user_id))


class _NamedUser(uuid.UUID):
    """Prints as its name, by which lfx finds the user's files."""

    name: str

    def __init__(self, name: str) -> None:
        super().__init__(int=uuid_of(name).int)
        vars(self)["name"] = name

    def __str__(self) -> str:
        return self.name

    def __deepcopy__(self, _memo: object) -> Self:
        return self
