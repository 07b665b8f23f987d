"""Renders the templates. Jinja escapes every value, and the pages may run no script and load nothing."""

from http import HTTPStatus
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from flow_assembler.flows.reading import parse, to_bytes
from flow_assembler.langflow.canvas import edges_of, nodes_of
from flow_assembler.langflow.database import SavedRow
from flow_assembler.langflow.page import picture
from flow_assembler.langflow.page.listing import LABELS, Filter, Listing
from flow_assembler.langflow.page.locating import locate
from flow_assembler.langflow.verdicts.verdict import Verdicts
from flow_assembler.model.dry_run import REASONS
from flow_assembler.model.errors import FlowError
from flow_assembler.settings import Settings
from flow_assembler.store.setups import Difference, in_words

PREFIX = "/api/v1/flow-assembler"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'",
    "Cache-Control": "no-store",
}
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"labels": LABELS, "box_width": picture.BOX_WIDTH, "box_height": picture.BOX_HEIGHT}
_templates.filters["moment"] = lambda moment: f"{moment:%Y-%m-%d %H:%M} UTC"
for _name in _templates.list_templates():  # Now, and not in a thread beside Langflow's requests.
    _templates.get_template(_name)


def flows(
    request: Request,
    listing: Listing,
    verdicts: Verdicts,
    wanted: Filter,
    may_list_others: bool,
    differences: list[Difference],
) -> HTMLResponse:
    return _render(
        request,
        "flows.html",
        listing=listing,
        wanted=wanted,
        verdicts=verdicts.by_flow,
        may_list_others=may_list_others,
        workers=verdicts.workers,
        differences=differences,
        summary=in_words(differences),
    )


def flow(request: Request, row: SavedRow, verdicts: Verdicts, settings: Settings, is_own: bool) -> HTMLResponse:
    verdict = verdicts.by_flow[row.header.flow_id]
    try:
        canvas = parse(to_bytes(row.canvas or "{}", settings), settings)
    except FlowError:  # The verdict says why.
        canvas = None
    nodes = {node.id: node for node in nodes_of(canvas)}
    faults = list(locate(verdict, nodes))
    return _render(
        request,
        "flow.html",
        header=row.header,
        verdict=verdict,
        faults=faults,
        nodes=nodes,
        reasons=REASONS,
        picture=picture.Picture(nodes, edges_of(canvas), faults) if nodes else None,
        workers=verdicts.workers,
        is_own=is_own,
    )


def refusal(request: Request, status: int, message: str | None = None) -> HTMLResponse:
    needs_login = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return _render(request, "refusal.html", status, needs_login=needs_login, message=message)


def _render(request: Request, template: str, status: int = HTTPStatus.OK, **values: Any) -> HTMLResponse:
    root = request.scope.get("root_path", "").rstrip("/")
    html = _templates.get_template(template).render(langflow=root, home=f"{root}{PREFIX}/", **values)
    return HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
