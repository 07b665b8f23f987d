"""Lets a person name a flow by the start of its hash, as our own lines print it."""

import re

from flow_assembler.model.errors import ArgumentError
from flow_assembler.store.cache import entries
from flow_assembler.store.keys import Tenant
from flow_assembler.store.redis.connections import Connection

NOT_FOUND_HINT = "Is --tenant right? A hash needs at least 8 digits."


def hash_meant_by(name: str, tenant: Tenant, connection: Connection) -> str | None:
    if not re.fullmatch("[0-9a-f]{8,64}", name):
        return None
    found = (
        {name} if len(name) == 64 else connection.run(entries.hashes_starting_with(connection.settings, tenant, name))
    )
    if len(found) > 1:
        raise ArgumentError(f"Several hashes start with {name}. Give more of it.")
    return next(iter(found), None)
