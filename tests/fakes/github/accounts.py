"""Tokens, Apps and their installations."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..server import locked


@dataclass(frozen=True)
class Token:
    login: str
    kind: str  # user, actions, app, or jwt where an App speaks as itself
    permissions: dict | None = None  # None grants all that this kind can have
    installation: "Installation | None" = None
    expires_at: datetime | None = None
    app: "App | None" = None

    def allows(self, permission, level):
        if permission == "members" and self.kind == "actions":
            return False
        if permission == "metadata" or self.permissions is None:
            return True
        return self.permissions.get(permission) in (level, "write")


@dataclass(frozen=True)
class Installation:
    id: int
    app: "App" = field(repr=False)
    repos: list
    permissions: dict | None


class App:
    def __init__(self, github, public_key, slug, id):
        self.github, self.lock = github, github.lock
        self.public_key, self.slug, self.id = public_key, slug, id
        self.token_lifetime = timedelta(hours=1)
        self.installations = {}

    @locked
    def install(self, *repos, permissions=None):
        installation = Installation(self.github.next_id(), self, list(repos), permissions)
        self.installations[installation.id] = installation
        return installation

    @locked
    def revoke_tokens(self, installation):
        tokens = self.github.tokens
        for secret in [each for each in tokens if tokens[each].installation is installation]:
            del tokens[secret]

    @locked
    def uninstall(self, installation):
        self.revoke_tokens(installation)
        del self.installations[installation.id]

    def installation_of(self, repo):
        return next((each for each in self.installations.values() if repo in each.repos), None)
