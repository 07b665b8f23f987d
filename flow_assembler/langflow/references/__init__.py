"""Resolves what flows refer to, for their owners and by Langflow's rules. Each kind is one file.

A kind's `resolve(asked, database)` gets the references of all flows at once, so its queries do not grow with them. It
runs in one of our threads, and reads no secret. `flows.py` comes last, since a call goes by all the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from flow_assembler.langflow.database import Database
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.langflow.references import (
    connections,
    files,
    knowledge_bases,
    mcp_servers,
    modules,
    providers,
    variables,
)
from flow_assembler.langflow.references.cases import Asked, Case
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.errors import UnavailableError

# A provider comes before the variable that holds its key, so that one fault is told once.
_RESOLVERS: dict[str, Callable[[Asked[Any], Database], None]] = {
    "provider": providers.resolve,
    "variable": variables.resolve,
    "empty-field": variables.apply_to_fields,
    "file": files.resolve,
    "mcp-server": mcp_servers.resolve,
    "knowledge-base": knowledge_bases.resolve,
    "memory-base": knowledge_bases.resolve_memories,
    "connection": connections.resolve,
    "module": modules.resolve,
}


def resolve(cases: Iterable[Case], database: Database) -> None:
    cases = list(cases)
    modules.excuse_the_worker(cases, database)
    by_kind: dict[str, Asked[Any]] = defaultdict(list)
    for case in cases:
        for reference in case.references:
            by_kind[reference.kind].append((case, reference))
    for kind, resolver in _RESOLVERS.items():
        try:
            if asked := by_kind[kind]:
                resolver(asked, database)
        except UnavailableError:
            raise
        except Exception as error:  # Such as a storage that is down. The other kinds still get their answer.
            log.warning("flow-assembler could not look up references of the kind %s. %s", kind, cause_of(error))
            for case, each in asked:
                cause = f"refers to {quote(each.name)}, which could not be looked up just now"
                case.add(each.finding("not-looked-up", cause, "If this lasts, ask the operator.", stops_run=False))
