"""The table of routes, and what every route uses: errors and paging."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from ..server import Refusal, Request, Response

ROUTES = []


def route(spec, needs="metadata"):
    """Register "METHOD path". `R` is a repository, `{n}` a number, `{s}` a segment, `{p}` a path.

    `needs` names the permissions, of which one is enough: read for a GET, else write.
    """
    method, path = spec.split()
    path = re.sub("^R", "/repos/(?P<repo>[^/]+/[^/]+)", re.escape(path))
    for mark, pattern in {"n": r"(\d+)", "s": "([^/]+)", "p": "(.*)"}.items():
        path = path.replace(rf"\{{{mark}\}}", pattern)

    def register(handler):
        ROUTES.append((method, re.compile(path), needs.split(), handler))
        return handler

    return register


def error(status, message, headers=None, **more):
    return Refusal({"message": message, "status": str(status), **more}, status, headers)


def invalid(field, message):
    return error(422, "Validation Failed", errors=[{"field": field, "message": message}])


def found(thing):
    if thing is None:
        raise error(404, "Not Found")
    return thing


@dataclass(frozen=True)
class Call:
    github: object
    request: Request
    token: object
    repo: object

    @property
    def query(self):
        return self.request.query

    @property
    def json(self):
        try:
            return self.request.json
        except ValueError:
            raise error(400, "Problems parsing JSON") from None

    def page(self, items, shape=lambda item: item, key=None, most=None):
        """Answer with one page of the first `most` items, under `key` if there is one."""
        size = min(int(self.query.get("per_page", 30)), 100)
        number = int(self.query.get("page", 1))
        reachable = items[:most]
        last = -(-len(reachable) // size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        url = self.github.url + quote(self.request.path)
        links = ", ".join(
            f'<{url}?{urlencode(self.query | {"page": page})}>; rel="{rel}"'
            for rel, page in pages.items()
        )
        body = [shape(item) for item in reachable[(number - 1) * size : number * size]]
        body = {"total_count": len(items), key: body} if key else body
        return Response(body, headers={"link": links} if links else {})
