"""Finds the pull requests that were merged with a red run."""

from itertools import islice, takewhile

from router.model.github import seconds
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository


def red_merges(repository: Repository, branch: str, since: int) -> list[int]:
    """The numbers of the pull requests that were merged red into the branch since that time.

    It costs one request, and a second if anything was merged.
    """
    closed = repository.pulls(state="closed", base=branch, sort="updated", direction="desc")
    recent = takewhile(lambda pull: seconds(pull.updated_at) >= since, islice(closed, PAGE_SIZE))
    merged = [pull for pull in recent if seconds(pull.merged_at) >= since]
    if not merged:
        return []
    failed = islice(repository.runs(event="pull_request", status="failure"), PAGE_SIZE)
    red = {run.head_sha for run in failed}
    return [pull.number for pull in merged if pull.head.sha in red]
