"""The routes that show authors their verdicts, under Langflow's login and its rule for who may read a flow."""

from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from langflow.api.utils import CurrentActiveUser, DbSession

from flow_assembler.langflow import access, database
from flow_assembler.langflow.database import SavedRow
from flow_assembler.langflow.page import views
from flow_assembler.langflow.page.listing import Filter, Listing, list_flows
from flow_assembler.langflow.service import Service
from flow_assembler.langflow.verdicts.verdict import Verdict, Verdicts
from flow_assembler.model.errors import LangflowError, UnavailableError

# Our errors name Redis's address, which is not an author's business.
_NO_REDIS = "flow-assembler cannot reach its Redis, so it cannot show verdicts. Flows still save and run."


async def _readable_flow(flow_id: UUID, user: CurrentActiveUser, session: DbSession) -> SavedRow:
    await access.require_readable(flow_id, user, session)
    await session.commit()  # Frees its connection. Requests that each held one and wanted another could stall the pool.
    if row := await database.read_flow(str(flow_id)):
        return row
    raise HTTPException(HTTPStatus.NOT_FOUND, "Flow not found")


ReadableFlow = Annotated[SavedRow, Depends(_readable_flow)]


def _why(error: UnavailableError) -> str:
    return str(error) if isinstance(error, LangflowError) else _NO_REDIS


class _PageRoute(APIRoute):
    """Answers a refusal with a page too, since a person reads it."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as refusal:
                return views.refusal(request, refusal.status_code)
            except UnavailableError as error:
                return views.refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, _why(error))

        return handle_as_page


def build_router(service: Service) -> APIRouter:
    router = APIRouter(prefix=views.PREFIX, tags=["flow-assembler"], lifespan=service.lifespan)

    async def listed(user: Any, session: Any, wanted: Filter) -> tuple[Listing, Verdicts]:
        await session.commit()
        wanted = wanted.model_copy(update={"everyone": wanted.everyone and await access.may_list_others(user)})
        headers = await access.readable_headers(user, everyone=wanted.everyone)
        verdicts = await service.verdicts(headers)
        return await service.threads.run(partial(list_flows, verdicts.by_flow, wanted)), verdicts

    @router.get("/flows")
    async def list_verdicts(user: CurrentActiveUser, session: DbSession, wanted: Annotated[Filter, Query()]) -> Listing:
        try:
            return (await listed(user, session, wanted))[0]
        except UnavailableError as error:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, _why(error)) from None

    @router.get("/flows/{flow_id}")
    async def read_verdict(row: ReadableFlow) -> Verdict:
        try:
            return (await service.verdicts([row.header])).by_flow[row.header.flow_id]
        except UnavailableError as error:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, _why(error)) from None

    async def list_page(
        request: Request, user: CurrentActiveUser, session: DbSession, wanted: Annotated[Filter, Query()]
    ) -> Response:
        listing, verdicts = await listed(user, session, wanted)
        may_list_others = await access.may_list_others(user)
        wanted = wanted.model_copy(update={"everyone": wanted.everyone and may_list_others})
        differences = await service.differences(verdicts.environments) if user.is_superuser else []
        render = partial(views.flows, request, listing, verdicts, wanted, may_list_others, differences)
        return await service.threads.run(render)

    async def flow_page(request: Request, user: CurrentActiveUser, row: ReadableFlow) -> Response:
        verdicts = await service.verdicts([row.header])
        is_own = row.header.owner == str(user.id)
        return await service.threads.run(partial(views.flow, request, row, verdicts, service.settings, is_own))

    for path, page in (("/", list_page), ("/flows/{flow_id}/page", flow_page)):
        router.add_api_route(path, page, methods=["GET"], include_in_schema=False, route_class_override=_PageRoute)
    return router
