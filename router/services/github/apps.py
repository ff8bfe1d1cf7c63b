"""The requests that set a GitHub App up: its key, and the secrets that give it to the Action."""

from urllib.parse import quote

from github.PublicKey import encrypt

from router.model.errors import ForbiddenError, NotFoundError, RouterError, UnprocessableError
from router.model.github import Record, User
from router.services.github.client import Client, decode
from router.services.github.connections import Connections
from router.services.github.repository import Repository


class NewApp(Record, frozen=True):
    id: int
    html_url: str
    pem: str
    webhook_secret: str | None = None


class SecretsKey(Record, frozen=True):
    """The public key with which a repository's secrets are encrypted."""

    key_id: str
    key: str


def new_app_url(repository: Repository) -> str:
    """The page that takes a manifest, for the organisation or user that owns the repository."""
    site, owner, _ = repository.about.html_url.rsplit("/", 2)
    is_organisation = repository.client.get(User, f"/users/{owner}").type == "Organization"
    return site + (f"/organizations/{owner}" if is_organisation else "") + "/settings/apps/new"


def redeem(client: Client, code: str) -> NewApp:
    """Exchanges the code from GitHub's redirect for the App. It works once, and needs no token."""
    path = f"/app-manifests/{quote(code, safe='')}/conversions"
    anonymous = Client(Connections(None, client.api), client.retries)
    try:
        return decode(anonymous.request("POST", path).body, NewApp, path)
    except (NotFoundError, UnprocessableError):
        raise RouterError("GitHub refused its code, which lasts an hour and works once.") from None


def secrets_key(repository: Repository) -> SecretsKey:
    path = f"/repos/{repository.name}/actions/secrets/public-key"
    try:
        return repository.client.get(SecretsKey, path)
    except (ForbiddenError, NotFoundError):
        raise RouterError(
            f"GITHUB_TOKEN may not manage the secrets of {repository.name}. Use the token of one "
            "of its administrators, with `repo` (classic) or `secrets: write` (fine-grained)."
        ) from None


def has_secret(repository: Repository, name: str) -> bool:
    path = f"/repos/{repository.name}/actions/secrets/{name}"
    return repository.client.find(Record, path) is not None


def store_secret(repository: Repository, key: SecretsKey, name: str, value: str) -> None:
    body = {"key_id": key.key_id, "encrypted_value": encrypt(key.key, value)}
    repository.client.request("PUT", f"/repos/{repository.name}/actions/secrets/{name}", body=body)
