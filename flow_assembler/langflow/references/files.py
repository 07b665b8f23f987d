"""Uploaded files, on disk or in S3. Storage keeps each in a folder named for its user or its flow."""

import asyncio
import os
from collections.abc import Collection

from langflow.services.deps import get_settings_service, get_storage_service

from flow_assembler.langflow.database import Database
from flow_assembler.langflow.references.cases import Asked
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import NamedReference

_AT_ONCE = 8
_PATIENCE_SECONDS = 10
_HINT = "Upload it again in the component, or choose one from My Files."


def is_local() -> bool:
    return bool(get_settings_service().settings.storage_type.lower() != "s3")


def resolve(asked: Asked[NamedReference], database: Database) -> None:
    storage, own = get_storage_service(), []
    root = f"{storage.data_dir}/" if is_local() else ""
    for case, each in asked:
        folder, _, name = each.name.removeprefix(root).partition("/")
        if not (folder and name) or "/" in name or ".." in (folder, name):
            continue  # It is no upload, and the worker has judged its path.
        if folder in (case.header.owner, case.header.flow_id):
            own.append((case, each, folder, name))
        elif not os.path.isabs(each.name) or get_settings_service().settings.restrict_local_file_access:  # noqa: PTH117
            # Langflow refuses it as it loads the flow. Whether it is there is another user's business.
            cause = f"reads the file {quote(name)}, which was uploaded neither to this flow nor by its owner"
            case.add(each.finding("file-missing", cause, _HINT, stops_run=True))
    listed = {} if is_local() else database.run(_list({folder for _, _, folder, _ in own}))
    for case, each, folder, name in own:
        # `Path.exists` raises for a name that is too long.
        if not (os.path.exists(storage.build_full_path(folder, name)) if is_local() else name in listed[folder]):  # noqa: PTH110
            cause = f"reads the file {quote(name)}, which is no longer in Langflow's storage"
            case.add(each.finding("file-missing", cause, _HINT, stops_run=each.needed))


async def _list(folders: Collection[str]) -> dict[str, set[str]]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def names_in(folder: str) -> set[str]:
        async with turns:
            return set(await get_storage_service().list_files(folder))

    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), asyncio.TaskGroup() as group:
            tasks = {folder: group.create_task(names_in(folder)) for folder in folders}
    except TimeoutError:  # It would pass for the database's.
        raise ConnectionError from None
    return {folder: task.result() for folder, task in tasks.items()}
