"""Routes for repositories, users, teams and Apps."""

from functools import partial

from ..server import Response, real_time
from . import shapes
from .accounts import Token
from .routing import error, found, route

_EVERYTHING = dict.fromkeys(
    ("actions", "checks", "contents", "issues", "pull_requests", "statuses"), "write"
)


@route("GET R")
def get_repository(call):
    role = call.repo.role(call.token.login)
    # Actions and App tokens have no role, whatever they may do.
    permissions = {
        "admin": role == "admin",
        "push": role in ("admin", "maintain", "write"),
        "pull": call.token.kind == "user",
    }
    return shapes.repository(call.repo) | {"permissions": permissions}


@route("GET R/collaborators/{s}/permission")
def get_permission(call, login):
    if login.lower() not in map(str.lower, call.repo.permissions):
        get_user(call, login)
    role = call.repo.role(login)
    return {
        "permission": {"maintain": "write", "triage": "read"}.get(role, role),
        "role_name": role,
        "user": shapes.user(call.github, login),
    }


@route("GET /user")
def get_own_user(call):
    if call.token.kind != "user":
        raise error(403, "Resource not accessible by integration")
    return shapes.user(call.github, call.token.login)


@route("GET /users/{s}")
def get_user(call, login):
    return shapes.user(call.github, found(call.github.users.get(login.lower())))


def _members(call, org, slug):
    return found(call.github.teams.get(f"{org}/{slug}".lower()))


@route("GET /orgs/{s}")
def get_organization(call, org):
    return get_user(call, org) | {"type": "Organization", "url": f"{call.github.url}/orgs/{org}"}


@route("GET /orgs/{s}/teams/{s}", "members")
def get_team(call, org, slug):
    return {
        "id": shapes.number_for(f"{org}/{slug}"),
        "name": slug,
        "slug": slug,
        "members_count": len(_members(call, org, slug)),
        "url": f"{call.github.url}/orgs/{org}/teams/{slug}",
    }


@route("GET /orgs/{s}/teams/{s}/members", "members")
def list_members(call, org, slug):
    return call.page(_members(call, org, slug), partial(shapes.user, call.github))


@route("GET /rate_limit")
def get_rate_limit(call):
    return {"resources": {"core": call.github.rate()}, "rate": call.github.rate()}


def _app(call):
    if not call.token.app:
        raise error(401, "A JSON web token could not be decoded")
    return call.token.app


def _installation(call, of):
    return {
        "id": of.id,
        "app_id": of.app.id,
        "app_slug": of.app.slug,
        "account": shapes.user(call.github, of.repos[0].owner if of.repos else None),
        "permissions": _EVERYTHING | {"members": "read"}
        if of.permissions is None
        else of.permissions,
        "repository_selection": "selected",
    }


@route("GET /app")
def get_app(call):
    app = _app(call)
    return {"id": app.id, "slug": app.slug, "name": app.slug, "url": f"{call.github.url}/app"}


@route("GET /app/installations")
def list_installations(call):
    return call.page(list(_app(call).installations.values()), partial(_installation, call))


@route("GET R/installation")
def get_installation(call):
    return _installation(call, found(_app(call).installation_of(call.repo)))


@route("POST /app/installations/{n}/access_tokens")
def create_access_token(call, id):
    app = _app(call)
    installation = found(app.installations.get(int(id)))
    # Real time, because that is what a client compares it with.
    expires_at = real_time() + app.token_lifetime
    token = Token(call.token.login, "app", installation.permissions, installation, expires_at)
    body = {
        "token": call.github.register(token),
        "expires_at": shapes.stamp(expires_at),
        "permissions": _installation(call, installation)["permissions"],
    }
    return Response(body, 201)


@route("GET /installation/repositories")
def list_installed_repositories(call):
    if call.token.kind == "user":
        raise error(403, "You must authenticate with an installation access token")
    installation = call.token.installation
    repos = installation.repos if installation else list(call.github.repos.values())
    return call.page(repos, shapes.repository, "repositories")
