"""What the routes share: who may read a flow, and how a refusal looks to a program and to a person."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import urlsplit
from uuid import UUID

from fastapi import Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from langflow.api.utils import CurrentActiveUser, DbSession

from flow_assembler.langflow import access, database
from flow_assembler.langflow.database import SavedRow
from flow_assembler.langflow.page import views
from flow_assembler.model.errors import FixRefusedError, LangflowError, UnavailableError

# Our errors name Redis's address, which is not an author's business.
_NO_REDIS = "flow-assembler cannot reach its Redis, so it cannot show verdicts. Flows still save and run."


async def _readable_flow(flow_id: UUID, user: CurrentActiveUser, session: DbSession) -> SavedRow:
    await access.require_readable(flow_id, user, session)
    await session.commit()  # Frees its connection. Requests that each held one and wanted another could stall the pool.
    if row := await database.read_flow(str(flow_id)):
        return row
    raise HTTPException(HTTPStatus.NOT_FOUND, "Flow not found")


ReadableFlow = Annotated[SavedRow, Depends(_readable_flow)]


def is_from_a_person(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def refuse_other_sites(request: Request) -> None:
    """Langflow's CORS lets any site send its cookies along, so only the browser's own word counts."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:  # Browsers send that only over HTTPS. A program sends neither.
        own_hosts = (headers.get("host"), *map(str.strip, headers.getlist("x-forwarded-host")))
        is_ours = "origin" not in headers or urlsplit(headers["origin"]).netloc in own_hosts
    if not is_ours:
        raise FixRefusedError("This request came from another site, so nothing was changed.", HTTPStatus.FORBIDDEN)


class Route(APIRoute):
    """A refusal is a page if the route gives one, or if a browser has gone there."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_refusals(request: Request) -> Response:
            as_page = is_from_a_person(request) or not self.include_in_schema
            try:
                return await handle(request)
            except (HTTPException, RequestValidationError) as error:
                if not as_page:
                    raise
                return views.refusal(request, getattr(error, "status_code", HTTPStatus.NOT_FOUND))
            except (UnavailableError, FixRefusedError) as error:
                status = error.status if isinstance(error, FixRefusedError) else HTTPStatus.SERVICE_UNAVAILABLE
                why = str(error) if isinstance(error, LangflowError | FixRefusedError) else _NO_REDIS
                if not as_page:
                    raise HTTPException(status, why) from None
                return views.refusal(request, status, why)

        return handle_refusals
