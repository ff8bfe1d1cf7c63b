"""The fake GitHub itself: who may call, how often, and which route answers."""

import hashlib
import itertools
import re
import secrets
import time
from dataclasses import replace
from datetime import timedelta
from functools import cache
from urllib.parse import quote, urlencode

from ..server import Fake, Fault, Response, locked, real_time
from . import routes_accounts, routes_actions, routes_code, routes_issues  # noqa: F401 (register)
from .accounts import App, Token
from .repo import Repo
from .routing import ROUTES, Call, error, found
from .storage import Storage

PRIMARY_LIMIT = "API rate limit exceeded for this token."
SECONDARY_LIMIT = (
    "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)
_TOKEN_PREFIXES = {"user": "ghp", "actions": "ghs", "app": "ghs"}
_JWT_ROUTES = ("/app", "/installations", "/installation", "/access_tokens")


class FakeGitHub(Fake):
    """`requests` logs the API calls and `downloads` those to `storage`, a fake of its own.

    `budget` is what is left this hour, for all tokens together; by the clock it returns to
    `hourly_limit`. `creation_limits` maps seconds to the POSTs allowed in them. A 304 is free.
    """

    login = "router-bot"
    web_url = "https://github.example"

    def __init__(self, clock=None):
        super().__init__(clock)
        self.url = self.origin
        self.storage = Storage(self)
        self.downloads = self.storage.requests
        self.next_id = itertools.count(1001).__next__
        self.repos, self.users, self.teams, self.tokens, self.apps = {}, {}, {}, {}, {}
        self.former_names = {}
        self.budget = self.hourly_limit = 5000
        self.creation_limits = {60: 80, 3600: 500}
        self._reset_at = self.now() + timedelta(hours=1)
        self._creations = []
        self.token = self.add_token()

    def now(self):
        return self.clock().replace(microsecond=0)  # GitHub's times are whole seconds

    def close(self):
        try:
            self.storage.close()
        finally:
            super().close()

    def heal(self):
        super().heal()
        self.storage.heal()

    @locked
    def repo(self, full_name, files=None):
        """Create a repository with a first commit, or return the one of that name."""
        key = full_name.lower()
        if key not in self.repos:
            self.repos[key] = Repo(self, full_name, files)
            self.user(self.repos[key].owner)
        elif files:
            raise ValueError(f"{full_name} exists: add files with its commit()")
        return self.repos[key]

    @locked
    def rename(self, repo, full_name):
        """Rename or transfer a repository. Its old name redirects until another one takes it."""
        self.former_names[repo.full_name.lower()] = self.repos.pop(repo.full_name.lower())
        self.repos[full_name.lower()] = repo
        repo.full_name, (repo.owner, repo.name) = full_name, full_name.split("/")
        repo.url, repo.html_url = f"{self.url}/repos/{full_name}", f"{self.web_url}/{full_name}"
        self.user(repo.owner)

    def user(self, login):
        """Make a login known. Authors and team members are known already."""
        self.users.setdefault(login.lower(), login)
        return login

    @locked
    def team(self, name, members=()):
        """Create the team "org/slug"."""
        self.user(name.partition("/")[0])
        self.teams[name.lower()] = [self.user(login) for login in members]

    def add_token(self, login=None, kind="user", permissions=None):
        """Return a new token. An App's `login` is its slug; no `permissions` means all of them."""
        login = "github-actions" if kind == "actions" else login or self.login
        if kind != "user":
            login = login.removesuffix("[bot]") + "[bot]"
        if permissions is not None:
            permissions = {name.replace("-", "_"): level for name, level in permissions.items()}
        return self.register(Token(login, kind, permissions))

    @locked
    def register(self, token):
        secret = f"{_TOKEN_PREFIXES[token.kind]}_{secrets.token_hex(18)}"
        self.tokens[secret] = token
        self.user(token.login)
        return secret

    @locked
    def add_app(self, public_key, slug="owner-router", id=None):
        app = App(self, public_key, slug, id or self.next_id())
        self.apps[str(app.id)] = app
        return app

    def new_app(self, slug="owner-router"):
        """Return a new App, and the environment variables that sign in as it."""
        public_key, pem = _key_pair(len(self.apps))
        app = self.add_app(public_key, slug)
        return app, {"GITHUB_APP_ID": str(app.id), "GITHUB_APP_PRIVATE_KEY": pem}

    def rate_limit(self, method, path_regex, retry_after=1, secondary=True, status=403, **when):
        """Refuse as a rate limit does. `when` takes the `times` and `skip` of `fail`."""
        if secondary:
            headers = {} if retry_after is None else {"retry-after": retry_after}
        else:
            reset = int(self.clock().timestamp() + retry_after)
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
        body = {"message": SECONDARY_LIMIT if secondary else PRIMARY_LIMIT}
        return self.fail(method, path_regex, status, headers=headers, body=body, **when)

    def cut_download(self, path_regex="", times=1, at=0.5, skip=0):
        """Hang up after the share `at` of a download from storage."""
        return self.storage.inject(Fault("GET", path_regex, times=times, skip=skip, cut=at))

    def trickle_download(self, path_regex="", seconds=10, times=None):
        """Send a download from storage at one byte every so many seconds, until `heal()`."""
        return self.storage.inject(Fault("GET", path_regex, times=times, trickle=seconds))

    def rate(self):
        if self.now() >= self._reset_at:
            self.budget, self._reset_at = self.hourly_limit, self.now() + timedelta(hours=1)
        return {
            "limit": self.hourly_limit,
            "remaining": self.budget,
            "used": max(self.hourly_limit - self.budget, 0),
            "reset": int(self._reset_at.timestamp()),
        }

    def standard_headers(self):
        rate = self.rate() | {"resource": "core"}
        return {f"x-ratelimit-{name}": str(value) for name, value in rate.items()}

    def respond(self, request):
        token = self._authenticate(request)
        self._spend(request)
        if redirect := self._redirect(request):
            return redirect
        answer = self._route(self._by_name(request), token).encoded()
        if request.method != "GET" or answer.status != 200:
            return answer
        # As on GitHub, the tag covers the body alone, and a 304 carries no Link header.
        tag = {"etag": f'W/"{hashlib.sha256(answer.body).hexdigest()}"'}
        if request.headers.get("If-None-Match") != tag["etag"]:
            return replace(answer, headers=answer.headers | tag)
        self.budget += request.path != "/rate_limit"
        return Response(status=304, headers=tag)

    def _redirect(self, request):
        match = re.fullmatch(r"/repos/([^/]+/[^/]+)(.*)", request.path)
        name = match and match[1].lower()
        if name in self.repos or name not in self.former_names:
            return None
        url = f"{self.url}/repositories/{self.former_names[name].id}{quote(match[2])}"
        url += f"?{urlencode(request.query)}" if request.query else ""
        status = 301 if request.method == "GET" else 307
        return Response({"message": "Moved Permanently", "url": url}, status, {"location": url})

    def _by_name(self, request):
        """Redirects name a repository by its id."""
        if not (match := re.fullmatch(r"/repositories/(\d+)(.*)", request.path)):
            return request
        repo = found(next((r for r in self.repos.values() if r.id == int(match[1])), None))
        return replace(request, path=f"/repos/{repo.full_name}{match[2]}")

    def _route(self, request, token):
        for method, pattern, needs, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                name = match.groupdict().get("repo")
                repo = name and self._visible_repo(name, token)
                _authorize(token, needs, "read" if method == "GET" else "write")
                answer = handler(Call(self, request, token, repo), *match.groups()[bool(name) :])
                return answer if isinstance(answer, Response) else Response(answer)
        raise error(404, "Not Found")

    def _visible_repo(self, name, token):
        repo = found(self.repos.get(name.lower()))
        uninstalled = token.installation and repo not in token.installation.repos
        outsider = token.kind == "user" and repo.role(token.login) == "none"
        return found(None if uninstalled or outsider else repo)

    def _authenticate(self, request):
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Bearer" and secret.count(".") == 2 and request.path.endswith(_JWT_ROUTES):
            app = self._signer(secret)
            return Token(f"{app.slug}[bot]", "jwt", app=app)
        token = self.tokens.get(secret)
        if not token or (token.expires_at and token.expires_at <= real_time()):
            raise error(401, "Bad credentials" if secret else "Requires authentication")
        return token

    def _signer(self, secret):
        import jwt  # slow to load, and few tests need it

        try:
            app = self.apps[str(jwt.decode(secret, options={"verify_signature": False})["iss"])]
            claims = jwt.decode(
                secret, app.public_key, ["RS256"], options={"require": ["iat", "exp"]}
            )
        except (jwt.InvalidTokenError, KeyError):
            raise error(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise error(401, "'Expiration time' claim ('exp') is too far in the future")
        return app

    def _spend(self, request):
        if request.path == "/rate_limit":
            return
        if self.rate()["remaining"] <= 0:
            raise error(403, PRIMARY_LIMIT)
        self.budget -= 1
        if request.method == "POST" and request.path.startswith("/repos/"):
            now = self.now().timestamp()
            for seconds, most in self.creation_limits.items():
                if len(self._creations) >= most and self._creations[-most] + seconds > now:
                    wait = int(self._creations[-most] + seconds - now)
                    raise error(403, SECONDARY_LIMIT, {"retry-after": wait})
            self._creations.append(now)


@cache
def _key_pair(number):
    """The public key and the private PEM of each fake's nth App. A key takes long to make."""
    from cryptography.hazmat.primitives import serialization as formats  # slow to load
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    )
    return key.public_key(), pem.decode()


def _authorize(token, needs, level):
    if not any(token.allows(permission, level) for permission in needs):
        accepted = "; ".join(f"{permission}={level}" for permission in needs)
        headers = {"x-accepted-github-permissions": accepted}
        raise error(403, "Resource not accessible by integration", headers)
