"""The repositories on which a GitHub App is installed."""

from router.model.github import Record, Repo
from router.services.github.auth import GitHub
from router.services.retry import RetryPolicy


class _Installation(Record, frozen=True):
    id: int
    suspended_at: str | None = None


def installed_repositories(github: GitHub, retries: RetryPolicy) -> list[str]:
    names = []
    for installation in github.client(retries).pages(_Installation, "/app/installations"):
        if installation.suspended_at is None:
            client = github.client(retries, installation.id)
            listed = client.pages(Repo, "/installation/repositories", "repositories")
            names += [repository.full_name for repository in listed]
    return names
