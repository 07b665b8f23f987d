"""Renders the templates. Jinja escapes every value, and the pages may load and run nothing but our own script."""

from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from flow_assembler.langflow.canvas import edges_of, read_nodes
from flow_assembler.langflow.database import SavedRow
from flow_assembler.langflow.fixing.previews import Preview
from flow_assembler.langflow.fixing.versions import BeforeFix
from flow_assembler.langflow.page.history import changes_since
from flow_assembler.langflow.page.layout import BOX_HEIGHT
from flow_assembler.langflow.page.listing import Filter, Listing
from flow_assembler.langflow.page.locating import locate
from flow_assembler.langflow.page.picture import Picture
from flow_assembler.langflow.revisions import moment_of
from flow_assembler.langflow.verdicts.verdict import LABELS, Condition, Verdict, Verdicts
from flow_assembler.model.dry_run import REASONS
from flow_assembler.model.fixes import label_of
from flow_assembler.settings import Settings
from flow_assembler.store.cache.pointers import Working
from flow_assembler.store.setups import Difference, in_words

PREFIX = "/api/v1/flow-assembler"
SENTENCES: dict[Condition, str] = {
    "broken": "Langflow cannot load this flow.",
    "will-fail": "Langflow loads this flow, but a run of it will fail.",
    "runs-fail": "The check found nothing that stops every run, but the last real run failed. Langflow's logs say why.",
    "runs-failed": "The last real run succeeded, but an earlier one since this save failed. Langflow's logs say why.",
    "unchecked": "The check of this flow did not finish.",
    "warnings": "Langflow loads this flow, but a run may not do what you expect.",
    "waiting": "This flow is waiting for its first check.",
    "fine": "No fault was found in this flow.",
    "empty": "This flow has no components yet.",
}

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'self'; base-uri 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}
_SCRIPTS = {each.name.removesuffix(".js"): each.read_bytes() for each in (files(__package__) / "scripts").iterdir()}


def _moment(moment: datetime) -> Markup:
    """The page's script puts it into the reader's own time."""
    return Markup('<time datetime="{}">{} UTC</time>').format(moment.isoformat(), f"{moment:%Y-%m-%d %H:%M}")


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"labels": LABELS, "sentences": SENTENCES, "box_height": BOX_HEIGHT, "label_of": label_of}
_templates.filters["moment"] = _moment
for _name in _templates.list_templates():  # Now, and not in a thread beside Langflow's requests.
    _templates.get_template(_name)


class Extras(NamedTuple):
    """What a flow's page shows besides its verdict."""

    is_own: bool
    opens_in_editor: bool
    undo: BeforeFix | None
    last_working: Working | None


def home_of(request: Request) -> str:
    return f"{_root(request)}{PREFIX}/"


def page_of(request: Request, flow_id: str) -> str:
    return f"{home_of(request)}flows/{flow_id}/page"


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


def flow(request: Request, row: SavedRow, verdicts: Verdicts, settings: Settings, extras: Extras) -> HTMLResponse:
    verdict, working = verdicts.by_flow[row.header.flow_id], extras.last_working
    nodes, canvas = read_nodes(row.canvas, settings)
    faults = list(locate(verdict, nodes))
    return _render(
        request,
        "flow.html",
        header=row.header,
        verdict=verdict,
        faults=faults,
        nodes=nodes,
        reasons=REASONS,
        picture=Picture(nodes, edges_of(canvas), faults) if nodes else None,
        workers=verdicts.workers,
        worked_at=moment_of(working.revision) if working else None,
        changes=changes_since(working.graph, row.canvas or "", settings) if working else [],
        **extras._asdict(),
    )


def fix(request: Request, preview: Preview, verdict: Verdict, reviewed: bool) -> HTMLResponse:
    return _render(request, "fix.html", preview=preview, verdict=verdict, reviewed=reviewed)


def fixes(request: Request, previews: Sequence[Preview], *, everyone: bool, outdated: bool) -> HTMLResponse:
    return _render(request, "fixes.html", previews=previews, everyone=everyone, outdated=outdated)


def refusal(request: Request, status: int, message: str | None = None) -> HTMLResponse:
    needs_login = not message and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    is_write = request.method == "POST"
    back = page_of(request, request.path_params["flow_id"]) if is_write and message else None
    return _render(
        request, "refusal.html", status, needs_login=needs_login, message=message, is_write=is_write, back=back
    )


def script(request: Request, name: str) -> Response:
    if name not in _SCRIPTS:
        return refusal(request, HTTPStatus.NOT_FOUND)
    return Response(_SCRIPTS[name], media_type="text/javascript", headers={"Cache-Control": "no-cache"})


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")


def _render(request: Request, template: str, status: int = HTTPStatus.OK, **values: Any) -> HTMLResponse:
    html = _templates.get_template(template).render(langflow=_root(request), home=home_of(request), **values)
    return HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
