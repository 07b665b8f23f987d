"""The routes that show authors their verdicts, under Langflow's login and its rule for who may read a flow."""

from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from langflow.api.utils import CurrentActiveUser, DbSession

from flow_assembler.langflow import access
from flow_assembler.langflow.editor.summary import EditorSummary, summarize
from flow_assembler.langflow.fixing import versions
from flow_assembler.langflow.fixing.routes import add_fix_routes
from flow_assembler.langflow.page import views
from flow_assembler.langflow.page.listing import Filter, Listing, list_flows
from flow_assembler.langflow.service import Service
from flow_assembler.langflow.verdicts.verdict import Verdict, Verdicts
from flow_assembler.langflow.web import ReadableFlow, Route, is_from_a_person

Wanted = Annotated[Filter, Query()]


def build_router(service: Service) -> APIRouter:
    router = APIRouter(prefix=views.PREFIX, tags=["flow-assembler"], lifespan=service.lifespan, route_class=Route)
    page = partial(router.get, include_in_schema=False)

    async def listed(user: Any, session: Any, wanted: Filter) -> tuple[Listing, Verdicts]:
        await session.commit()
        verdicts = await service.verdicts(await access.readable_headers(user, everyone=wanted.everyone))
        return await service.threads.run(partial(list_flows, verdicts.by_flow, wanted)), verdicts

    @router.get("/flows", response_model=Listing)
    async def list_verdicts(request: Request, user: CurrentActiveUser, session: DbSession, wanted: Wanted) -> Any:
        if is_from_a_person(request):  # A link was cut short.
            return RedirectResponse(views.home_of(request) + wanted.link(page=wanted.page))
        return (await listed(user, session, wanted))[0]

    @router.get("/flows/{flow_id}", response_model=Verdict)
    async def read_verdict(request: Request, row: ReadableFlow) -> Any:
        if is_from_a_person(request):
            return RedirectResponse(views.page_of(request, row.header.flow_id))
        return (await service.verdicts([row.header])).by_flow[row.header.flow_id]

    @router.get("/flows/{flow_id}/editor")
    async def read_for_the_editor(row: ReadableFlow) -> EditorSummary:
        verdicts, undo = await service.verdicts([row.header]), await versions.last_of_ours(row.header.flow_id)
        return await service.threads.run(partial(summarize, row, verdicts, undo, service.settings))

    @page("/")
    async def list_page(request: Request, user: CurrentActiveUser, session: DbSession, wanted: Wanted) -> Response:
        listing, verdicts = await listed(user, session, wanted)
        may_list_others = await access.may_list_others(user)
        wanted = wanted.model_copy(update={"everyone": wanted.everyone and may_list_others})
        differences = await service.differences(verdicts.environments) if user.is_superuser else []
        render = partial(views.flows, request, listing, verdicts, wanted, may_list_others, differences)
        return await service.threads.run(render)

    @page("/flows/{flow_id}/page")
    async def flow_page(request: Request, user: CurrentActiveUser, row: ReadableFlow) -> Response:
        header, verdicts = row.header, await service.verdicts([row.header])
        has_stopped = verdicts.by_flow[header.flow_id].runnable is False
        extras = views.Extras(
            is_own=header.owner == str(user.id),
            opens_in_editor=access.opens_in_editor(user, header),
            undo=await versions.last_of_ours(header.flow_id),
            last_working=await service.last_working(header) if has_stopped else None,
        )
        return await service.threads.run(partial(views.flow, request, row, verdicts, service.settings, extras))

    add_fix_routes(router, service)

    @page("/{name}.js")
    async def script(request: Request, name: str) -> Response:
        return views.script(request, name)

    @page("")
    async def without_slash(request: Request) -> Response:
        return RedirectResponse(f"{views.home_of(request)}?{request.url.query}".removesuffix("?"))

    @page("/{rest:path}")
    async def anything_else(request: Request) -> Response:
        return views.refusal(request, HTTPStatus.NOT_FOUND)

    return router
