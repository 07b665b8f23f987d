"""Knowledge bases, which are a user's, and memory bases, which are attached to one flow."""

import os
from pathlib import Path

from langflow.services.database.models.knowledge_base.model import KnowledgeBaseRecord
from langflow.services.database.models.memory_base.model import MemoryBase
from langflow.services.deps import get_settings_service
from sqlalchemy import select

from flow_assembler.langflow.database import Database, rows
from flow_assembler.langflow.references.cases import Asked, owners_of
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import NamedReference


def resolve(asked: Asked[NamedReference], database: Database) -> None:
    query = select(KnowledgeBaseRecord.user_id, KnowledgeBaseRecord.name)
    found = database.run(rows(query.where(KnowledgeBaseRecord.user_id.in_(owners_of(asked)))))
    bases = {(str(owner), name) for owner, name in found}
    for case, each in asked:
        if (case.header.owner, each.name) not in bases and not _is_on_disk(case.header.owner_name, each.name):
            cause = f"uses the knowledge base {quote(each.name)}, which the flow's owner lacks"
            hint = "Create it under Knowledge, in the sidebar of Langflow's list of flows, or choose another."
            case.add(each.finding("knowledge-base-missing", cause, hint, stops_run=each.needed))


def _is_on_disk(user: str, name: str) -> bool:
    """Code from before Langflow 1.12 goes by this file, and needs no row."""
    root = Path(get_settings_service().settings.knowledge_bases_dir or "").expanduser()
    is_plain = all(Path(part).name == part != ".." for part in (user, name))
    return is_plain and os.path.exists(root / user / name / "embedding_metadata.json")  # noqa: PTH110


def resolve_memories(asked: Asked[NamedReference], database: Database) -> None:
    query = select(MemoryBase.flow_id, MemoryBase.name).where(MemoryBase.user_id.in_(owners_of(asked)))
    bases = {(str(flow_id), name) for flow_id, name in database.run(rows(query))}
    for case, each in asked:
        if (case.header.flow_id, each.name) not in bases:
            cause = f"uses the memory base {quote(each.name)}, which is not attached to this flow"
            hint = "Create it under Memories, in the editor's sidebar, or choose another."
            case.add(each.finding("knowledge-base-missing", cause, hint, stops_run=each.needed))
