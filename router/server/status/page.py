"""Answers a request for the status page."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from hashlib import sha256
from http import HTTPStatus
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct
from starlette.responses import HTMLResponse, Response

from router.model.errors import RouterError
from router.model.inert import shorten
from router.render.wording import counted, moment
from router.server.status import queries, wording
from router.server.status.activity import read_activity
from router.server.status.records import UNOWNED, clean
from router.server.status.selection import SPANS, Selection, read_selection
from router.server.status.store import StatusStore

_PACKAGE = "router.server.status"
_STYLE = files(_PACKAGE).joinpath("templates/style.css").read_text(encoding="utf-8")
_STYLE_HASH = b64encode(sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    # The only image is the icon, a data URL, which saves the browser a request for /favicon.ico.
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class FailedWork(Struct, frozen=True):
    """Work that keeps failing, or a broken owners.yaml, which the operator has to look at."""

    target: str
    error: str
    at: datetime


def status_response(
    store: StatusStore,
    query: Mapping[str, str],
    now: datetime,
    failed_work: Sequence[FailedWork],
    *,
    dry_run: bool = False,
) -> Response:
    at = int(now.timestamp())
    render = partial(_render, now=at, dry_run=dry_run)
    try:
        selection = read_selection(query)
    except RouterError as error:
        title = "This address cannot be shown"
        return render("message", Selection(), HTTPStatus.BAD_REQUEST, title=title, text=str(error))
    with store.engine.connect() as connection:
        if selection.failure:
            if stored := queries.find_failure(connection, selection.failure):
                return render("failure", selection, HTTPStatus.OK, stored=stored)
            title = "No such open failure"
            text = "It may have been fixed, or its pull request was closed."
            return render("message", selection, HTTPStatus.NOT_FOUND, title=title, text=text)
        content = {
            "listing": queries.list_failures(connection, selection),
            "teams": queries.list_teams(connection, selection),
            "matrix": queries.operator_matrix(connection, selection),
            "branches": queries.list_branches(connection, selection, at),
            "refusals": queries.list_refusals(connection),
            "last_event": queries.last_event(connection),
            "choices": queries.filter_choices(connection),
            "activity": read_activity(connection, selection, at),
        }
    return render("overview", selection, HTTPStatus.OK, failed_work=failed_work, **content)


def _render(name: str, selection: Selection, status: int, /, **content: object) -> Response:
    template = _environment().get_template(f"{name}.html")
    return HTMLResponse(template.render(selection=selection, **content), status, _HEADERS)


def _breakable(name: str) -> Markup:
    """The name as HTML that a narrow screen may wrap after each "/", "." or "::"."""
    return Markup("<wbr>").join(re.split(r"(?<=[./])|(?<=::)", name))


def _is_web_url(url: str) -> bool:
    return re.match(r"(?i)https?://\S+\Z", url) is not None


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (wording.duration, wording.number, moment, counted, clean, shorten)
    environment.filters.update({helper.__name__: helper for helper in helpers})
    environment.filters["breakable"] = _breakable
    environment.tests["web_url"] = _is_web_url
    environment.globals.update(
        style=Markup(_STYLE),
        STATES=wording.STATES,
        VERDICTS=wording.VERDICTS,
        FILTERS=wording.FILTERS,
        STANDING=wording.STANDING,
        PINGS=wording.PINGS,
        ANSWERS=wording.ANSWERS,
        SPANS=SPANS,
        UNOWNED=UNOWNED,
    )
    return environment
