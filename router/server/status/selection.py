"""What the query string asks to see."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import urlencode

from msgspec import Struct
from msgspec.structs import fields, replace

from router.model.errors import RouterError
from router.model.failure import Verdict
from router.model.inert import plain
from router.plan.status import State
from router.server.status.records import MAX_NAME

# The spans of the charts, in days. The last is as long as pings are kept.
SPANS = (14, 30, 90)


class Selection(Struct, frozen=True, kw_only=True):
    """Each field is a query parameter. An empty one selects everything."""

    q: str = ""
    repo: str = ""
    branch: str = ""
    team: str = ""
    state: str = ""
    verdict: str = ""
    operator: str = ""
    backend: str = ""
    days: int = SPANS[0]
    page: int = 1
    operator_page: int = 1
    standing_page: int = 1
    failure: str = ""

    @property
    def filters(self) -> dict[str, str]:
        names = ("q", "repo", "branch", "team", "state", "verdict", "operator", "backend")
        return {name: value for name in names if (value := getattr(self, name))}

    def link(self, **changes: object) -> str:
        """The address of this selection with some fields changed.

        It is relative, so that the page works behind a proxy that adds a prefix.
        """
        changed = replace(self, **changes)
        values = ((field, getattr(changed, field.name)) for field in _FIELDS)
        return "?" + urlencode({field.name: v for field, v in values if v != field.default})

    def narrowed(self, **filters: str) -> str:
        """The address of this selection with other filters, back at the first page of each list."""
        return self.link(page=1, operator_page=1, standing_page=1, failure="", **filters)


_FIELDS = fields(Selection)


def read_selection(query: Mapping[str, str]) -> Selection:
    """The selection that a query string asks for. Unknown parameters are ignored.

    Raises RouterError for a bad value.
    """
    return Selection(
        q=_text(query, "q"),
        repo=_text(query, "repo").lower(),
        branch=_text(query, "branch"),
        team=_text(query, "team"),
        state=_choice(query, "state", list(State)),
        verdict=_choice(query, "verdict", list(Verdict)),
        operator=_text(query, "operator"),
        backend=_text(query, "backend"),
        days=int(_choice(query, "days", list(map(str, SPANS))) or SPANS[0]),
        page=_number(query, "page"),
        standing_page=_number(query, "standing_page"),
        operator_page=_number(query, "operator_page"),
        failure=_text(query, "failure"),
    )


def _text(query: Mapping[str, str], name: str) -> str:
    value = plain(query.get(name, ""))
    if len(value) > MAX_NAME:
        raise RouterError(f"“{name}” is too long. Use at most {MAX_NAME} characters.")
    return value


def _choice(query: Mapping[str, str], name: str, choices: Collection[str]) -> str:
    value = _text(query, name).lower()
    if value and value not in choices:
        raise RouterError(f"“{name}” cannot be “{value}”. Use one of: {', '.join(choices)}.")
    return value


def _number(query: Mapping[str, str], name: str) -> int:
    value = _text(query, name) or "1"
    if not re.fullmatch("[1-9][0-9]*", value):
        raise RouterError(f"“{name}” cannot be “{value}”. Use a whole number from 1 up.")
    return int(value)
