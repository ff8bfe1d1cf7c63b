"""Credentials: a token, or a GitHub App with one installation per owner."""

from collections.abc import Callable, Mapping
from threading import Lock
from urllib.parse import urlsplit

from cachetools import TTLCache
from github import Auth
from jwt import PyJWTError, encode, get_algorithm_by_name
from msgspec import field

from router.model.errors import ForbiddenError, NotFoundError, RouterError, UnauthorizedError
from router.model.github import Record, Repo, User
from router.services.cache import Shared
from router.services.github.client import Client
from router.services.github.connections import Api, Connections
from router.services.github.repository import Repository
from router.services.retry import RetryPolicy

ACTIONS_BOT = "github-actions[bot]"
# Reinstalling the App changes its installation's id, but also revokes its token, which is noticed
# at once. This bounds how long a repository that was only deselected goes unnoticed.
INSTALLATION_SECONDS = 600
_MAX_REPOSITORIES = 10_000


class _App(Record, frozen=True):
    slug: str


class _Installation(Record, frozen=True):
    id: int
    permissions: dict[str, str] = field(default_factory=dict)
    suspended_at: str | None = None


class _InstallationAuth(Auth.Auth):
    """PyGithub's self-renewing token, behind a lock: it renews through a single connection."""

    def __init__(self, app: Auth.AppAuth, installation: int, api: Api) -> None:
        self._auth = app.get_installation_auth(installation, requester=api.connect(app).requester)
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
        self.url = environment.get("GITHUB_API_URL", "").rstrip("/") or "https://api.github.com"
        if urlsplit(self.url).scheme not in ("http", "https"):
            raise RouterError("GITHUB_API_URL must start with https://. Correct it, or unset it.")
        self._api = Api(self.url)
        self._app = _app_auth(environment)
        self._connections = Connections(self._app or _token_auth(environment), self._api)
        self._installations: dict[int, Connections] = {}
        self._installation_ids: Shared[int] = Shared(
            TTLCache(_MAX_REPOSITORIES, INSTALLATION_SECONDS)
        )
        # An installation's token, which the Actions token is too, may not ask for its name.
        is_installation = environment.get("GITHUB_TOKEN", "").strip().startswith("ghs_")
        self._login = ACTIONS_BOT if is_installation and not self._app else None

    @property
    def is_app(self) -> bool:
        return self._app is not None

    def repository(
        self, name: str, retries: RetryPolicy, follow_renames: bool = True
    ) -> Repository:
        def installation() -> int:
            if (found := self._installation_ids.get(name.lower())) is None:
                found = self._installation(name, retries).id
                self._installation_ids.put(name.lower(), found)
            return found

        client = self._as_installation(installation, retries) if self._app else self.client(retries)
        return Repository(name, client, follow_renames)

    def client(self, retries: RetryPolicy) -> Client:
        """A client that signs in with the token, or as the App itself and not an installation."""
        return Client(self._connections, retries)

    def installations(self, retries: RetryPolicy) -> list[int]:
        listed = self.client(retries).pages(_Installation, "/app/installations")
        return [each.id for each in listed if each.suspended_at is None]

    def installed_repositories(self, installation: int, retries: RetryPolicy) -> list[str]:
        client = self._as_installation(lambda: installation, retries)
        listed = client.pages(Repo, "/installation/repositories", "repositories")
        return [repository.full_name for repository in listed]

    def app_permissions(self, name: str, retries: RetryPolicy) -> Mapping[str, str] | None:
        """What the App is granted on a repository; None for a token."""
        return self._installation(name, retries).permissions if self._app else None

    def login(self, retries: RetryPolicy) -> str:
        """The name under which comments appear."""
        if self._login is None:
            self._login = self._ask_login(self.client(retries))
        return self._login

    def _installation(self, name: str, retries: RetryPolicy) -> _Installation:
        if found := self.client(retries).find(_Installation, f"/repos/{name}/installation"):
            return found
        raise NotFoundError(f"The GitHub App is not installed on {name}. Install it.", code=404)

    def _as_installation(self, find_id: Callable[[], int], retries: RetryPolicy) -> Client:
        def connect() -> Connections:
            assert self._app
            if (found := self._installations.get(number := find_id())) is None:
                found = Connections(_InstallationAuth(self._app, number, self._api), self._api)
            return self._installations.setdefault(number, found)

        def renew(refused: Connections) -> Connections:
            for number, connections in list(self._installations.items()):
                if connections is refused:
                    self._installations.pop(number, None)
                    self._installation_ids.clear()
            try:
                return connect()
            except NotFoundError as error:
                # The caller must not conclude that the thing it asked for does not exist.
                raise UnauthorizedError(str(error), code=401) from None

        return Client(connect(), retries, renew)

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
            "or GITHUB_APP_ID with GITHUB_APP_PRIVATE_KEY, or run `owner-router setup`."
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
    try:
        # Given the text, PyGithub would load and check the key for each request that it signs.
        loaded = get_algorithm_by_name("RS256").prepare_key(key)
        auth = Auth.AppAuth(app_id, sign_func=lambda claims: encode(claims, loaded, "RS256"))
        auth.create_jwt()
    except (PyJWTError, ValueError, TypeError, AttributeError):
        raise RouterError(
            "GITHUB_APP_PRIVATE_KEY is not a private key. Set it to the text of the .pem file."
        ) from None
    return auth
