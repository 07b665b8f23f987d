"""The pages that show fixes, and the routes that make and undo one."""

import asyncio
from functools import partial
from http import HTTPStatus
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from langflow.api.utils import CurrentActiveUser, DbSession

from flow_assembler.flows.canonical import flow_hash
from flow_assembler.langflow import access
from flow_assembler.langflow.fixing import versions
from flow_assembler.langflow.fixing.saving import Saver
from flow_assembler.langflow.page import views
from flow_assembler.langflow.service import Service
from flow_assembler.langflow.web import ReadableFlow, is_from_a_person, refuse_other_sites
from flow_assembler.model.errors import FixRefusedError, FlowError


async def _require_writable(flow_id: UUID, user: CurrentActiveUser, session: DbSession) -> None:
    await access.require_writable(flow_id, user, session)


def add_fix_routes(router: APIRouter, service: Service) -> None:
    writing = partial(router.post, dependencies=[Depends(refuse_other_sites), Depends(_require_writable)])

    async def hash_of(canvas: bytes | str | None) -> str:
        try:
            return await service.threads.run(partial(flow_hash, canvas or "", settings=service.settings))
        except FlowError:
            return ""

    @router.get("/flows/{flow_id}/fix")
    async def preview_fix(request: Request, row: ReadableFlow, reviewed: bool = False) -> Response:
        verdict = (await service.verdicts([row.header])).by_flow[row.header.flow_id]
        (preview,) = await service.previews([(row.header, verdict)], reviewed=reviewed)
        if is_from_a_person(request):
            return await service.threads.run(partial(views.fix, request, preview, verdict, reviewed))
        fix = preview.fix and preview.fix.model_dump(mode="json", exclude={"flow"})
        return JSONResponse(
            {"ready": preview.is_ready, "digest": preview.digest, "fix": fix, "obstacle": preview.obstacle}
        )

    @writing("/flows/{flow_id}/fix")
    async def apply_fix(request: Request, user: CurrentActiveUser, row: ReadableFlow, digest: str) -> Response:
        canvas = await service.fixed_canvas(row.header, digest)
        await asyncio.shield(Saver(request, user, row.header).fix(canvas, await hash_of(canvas)))
        return _done(request, row.header.flow_id)

    @writing("/flows/{flow_id}/undo")
    async def undo_fix(request: Request, user: CurrentActiveUser, row: ReadableFlow) -> Response:
        if not (version := await versions.last_of_ours(row.header.flow_id)):
            raise FixRefusedError("This flow has no fix to undo.")
        has_later_edits = not (await hash_of(row.canvas)).startswith(version.fixed_hash)
        await asyncio.shield(Saver(request, user, row.header).undo(version, has_later_edits=has_later_edits))
        return _done(request, row.header.flow_id)

    @router.get("/fix", include_in_schema=False)
    async def preview_all(
        request: Request, user: CurrentActiveUser, session: DbSession, everyone: bool = False, outdated: bool = False
    ) -> Response:
        await session.commit()
        headers = await access.readable_headers(user, everyone=everyone)
        verdicts = (await service.verdicts(headers)).by_flow
        flows = [(each, verdicts[each.flow_id]) for each in sorted(headers, key=lambda each: (each.name, each.flow_id))]
        wanted = [each for each in flows if each[1].runnable is False or (outdated and each[1].is_outdated)]
        options: dict[str, Any] = {"everyone": everyone and await access.may_list_others(user), "outdated": outdated}
        previews = await service.previews(wanted, reviewed=False)
        return await service.threads.run(partial(views.fixes, request, previews, **options))


def _done(request: Request, flow_id: str) -> Response:
    if is_from_a_person(request):
        return RedirectResponse(views.page_of(request, flow_id), HTTPStatus.SEE_OTHER)
    return Response(status_code=HTTPStatus.NO_CONTENT)
