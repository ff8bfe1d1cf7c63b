"""Credentials: a token, or a GitHub App with one installation per owner."""

from collections.abc import Mapping
from threading import Lock
from urllib.parse import urlsplit

from github import Auth
from jwt import PyJWTError
from msgspec import field

from router.model.errors import ForbiddenError, NotFoundError, RouterError
from router.model.github import Record, Repo, User
from router.services.github.client import Client, Connections, connect
from router.services.github.repository import Repository
from router.services.retry import RetryPolicy

ACTIONS_BOT = "github-actions[bot]"


class _App(Record, frozen=True):
    slug: str


class _Installation(Record, frozen=True):
    id: int
    permissions: dict[str, str] = field(default_factory=dict)
    suspended_at: str | None = None


class _InstallationAuth(Auth.Auth):
    """PyGithub's self-renewing token, behind a lock: it renews through a single connection."""

    def __init__(self, app: Auth.AppAuth, installation: int, url: str) -> None:
        self._auth = app.get_installation_auth(installation, requester=connect(app, url).requester)
        self._lock = Lock()

    @property
    def token_type(self) -> str:
        return "token"

    @property
    def token(self) -> str:
        with self._lock:
            return self._auth.token


class GitHub:
    """Makes clients from the credentials. One per process; safe to share between threads."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._url = environment.get("GITHUB_API_URL", "").rstrip("/") or "https://api.github.com"
        if urlsplit(self._url).scheme not in ("http", "https"):
            raise RouterError("GITHUB_API_URL must start with https://. Correct it, or unset it.")
        self._app = _app_auth(environment)
        self._connections = Connections(self._app or _token_auth(environment), self._url)
        self._installations: dict[int, Connections] = {}
        self._login: str | None = None

    @property
    def is_app(self) -> bool:
        return self._app is not None

    def repository(self, name: str, retries: RetryPolicy) -> Repository:
        # Asked each time, since reinstalling the App changes the id.
        installation = self._installation(name, retries).id if self._app else None
        return Repository(name, self.client(retries, installation))

    def _installation(self, name: str, retries: RetryPolicy) -> _Installation:
        if found := self.client(retries).find(_Installation, f"/repos/{name}/installation"):
            return found
        raise NotFoundError(f"The GitHub App is not installed on {name}. Install it.", code=404)

    def client(self, retries: RetryPolicy, installation: int | None = None) -> Client:
        """Speaks as the token or the App itself, or as one of the App's installations."""
        if self._app is None or installation is None:
            return Client(self._connections, retries)
        if installation not in self._installations:
            auth = _InstallationAuth(self._app, installation, self._url)
            self._installations[installation] = Connections(auth, self._url)
        return Client(self._installations[installation], retries)

    def installed_repositories(self, retries: RetryPolicy) -> list[str]:
        return [
            repository.full_name
            for installation in self.client(retries).pages(_Installation, "/app/installations")
            if installation.suspended_at is None
            for repository in self.client(retries, installation.id).pages(
                Repo, "/installation/repositories", "repositories"
            )
        ]

    def app_permissions(self, name: str, retries: RetryPolicy) -> Mapping[str, str] | None:
        """What the App is granted on a repository; None for a token."""
        return self._installation(name, retries).permissions if self._app else None

    def login(self, retries: RetryPolicy) -> str:
        """The name under which comments appear."""
        if self._login is None:
            self._login = self._ask_login(self.client(retries))
        return self._login

    def _ask_login(self, client: Client) -> str:
        if self._app:
            return f"{client.get(_App, '/app').slug}[bot]"
        try:
            return client.get(User, "/user").login
        except (ForbiddenError, NotFoundError):
            return ACTIONS_BOT


def _token_auth(environment: Mapping[str, str]) -> Auth.Token:
    token = environment.get("GITHUB_TOKEN", "").strip()
    if not token:
        raise RouterError(
            "No GitHub credentials. Set GITHUB_TOKEN (`gh auth token` prints yours), "
            "or GITHUB_APP_ID with GITHUB_APP_PRIVATE_KEY."
        )
    if not (token.isascii() and token.isprintable()):
        raise RouterError(
            "GITHUB_TOKEN holds a line break or another stray character. Set it anew."
        )
    return Auth.Token(token)


def _app_auth(environment: Mapping[str, str]) -> Auth.AppAuth | None:
    app_id = environment.get("GITHUB_APP_ID", "").strip()
    # Environment files hold a key on one line.
    key = environment.get("GITHUB_APP_PRIVATE_KEY", "").replace("\\n", "\n").strip()
    if not app_id and not key:
        return None
    if not app_id or not key:
        raise RouterError("Set both GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY, or neither.")
    auth = Auth.AppAuth(app_id, key)
    try:
        auth.create_jwt()
    except (PyJWTError, ValueError, TypeError, AttributeError):
        raise RouterError(
            "GITHUB_APP_PRIVATE_KEY is not a private key. Set it to the text of the .pem file."
        ) from None
    return auth
