"""Reads GitHub's error answers: how long to wait, or what to grant."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec

from router.model import errors
from router.model.errors import RateLimitError, ServiceError
from router.model.inert import plain, shorten

# GitHub Docs, "Rate limits for the REST API": with no header to go by, wait a minute.
DEFAULT_WAIT_SECONDS = 60.0

ERROR_TYPES: dict[int, type[ServiceError]] = {
    401: errors.UnauthorizedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.UnprocessableError,
    410: errors.GoneError,
    422: errors.UnprocessableError,
}

# The route, then the permission that reading it needs, and the one for writing.
_PERMISSIONS = (
    (r"/actions/", "`actions: read`", "`actions: write`"),
    (r"/check-runs", "`checks: read`", ""),
    (r"/commits/\w+/status", "`statuses: read`", ""),
    (r"/pulls", "`pull-requests: read`", ""),
    (
        r"/issues/.*(comments|labels)|/issues/comments",
        "`pull-requests: read` and `issues: read`",
        "`pull-requests: write` (and `issues: write`, for incidents)",
    ),
    (r"/issues", "`issues: read`", "`issues: write`"),
    (r"/(contents|git|compare|commits)\b", "`contents: read`", ""),
    (r"^/teams/", "the organisation's `members: read` (`read:org` for a classic token)", ""),
)


def wait_asked(status: int, headers: Mapping[str, str], body: str, now: float) -> float | None:
    """Seconds to wait if this answer is a rate limit, which may come as a 403 too."""
    if status not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdigit():
        return float(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        return max(int(reset) - now, 0.0) + 1
    return DEFAULT_WAIT_SECONDS if status == 429 or "rate limit" in body.lower() else None


def rate_limited(said: str, wait: float, now: float) -> RateLimitError:
    advice = f"The token is rate limited: run again in {wait:.0f} s, and nothing is lost."
    return RateLimitError(f"{said} {advice}", 429, wait, now)


def refusal(
    verb: str, url: str, status: int, headers: Mapping[str, str], body: str, now: float
) -> ServiceError:
    path = urlsplit(url).path
    said = f"GitHub answered {verb} {path} with {status} ({_message(body)})."
    if (wait := wait_asked(status, headers, body, now)) is not None:
        return rate_limited(said, wait, now)
    if status == 0:
        message = f"GitHub did not answer {verb} {path} ({body}). Check GITHUB_API_URL, or retry."
        return ServiceError(message, transient=True, unsure=True)
    if status >= 500:
        return ServiceError(f"{said} Run again later.", code=status, transient=True, unsure=True)
    is_locked = status == 403 and "locked" in _message(body).lower()
    kind = errors.LockedError if is_locked else ERROR_TYPES.get(status, ServiceError)
    return kind(f"{said} {_advice(verb, path, status, _message(body))}".strip(), code=status)


def _advice(verb: str, path: str, status: int, message: str) -> str:
    if status < 400:
        return "The repository has moved. Use its new name."
    if status == 401:
        return (
            "Set GITHUB_TOKEN (or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY) to valid credentials "
            "with `actions: read`, `contents: read`, `issues: write` and `pull-requests: write`."
        )
    if status == 403:
        return _forbidden(verb, path, message.lower())
    if status == 404:
        return f"Check the name and number, and that the token has {_permission(verb, path)}."
    if status == 410 and "/issues" in path:
        return "Switch the repository's issues on, or set `incidents: false` in owners.yaml."
    return ""


def _forbidden(verb: str, path: str, message: str) -> str:
    """The advice for a 403, whose many causes only its message tells apart."""
    if "locked" in message:
        return "Unlock the conversation, or use the token of someone with write access."
    if "/rerun" in path:
        is_permission = re.search("accessible|permission|rights|access", message)
        return f"Grant the token {_permission(verb, path)}." if is_permission else ""
    fork = (
        " A `pull_request` run from a fork or from Dependabot cannot write: "
        "notify from a `workflow_run` workflow."
    )
    return f"Grant the token {_permission(verb, path)}." + (fork if verb != "GET" else "")


def _permission(verb: str, path: str) -> str:
    route = re.sub(r"^.*?/(repos/[^/]+/[^/]+|orgs/[^/]+)", "", path, count=1)
    for pattern, read, write in _PERMISSIONS:
        if re.search(pattern, route):
            return read if verb == "GET" else write
    return "access to the repository"


def _message(body: str) -> str:
    try:
        message = str(msgspec.json.decode(body, type=dict[str, object]).get("message", ""))
    except msgspec.DecodeError:
        message = ""
    return shorten(plain(message), 200) or "no reason given"
