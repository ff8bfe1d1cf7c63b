"""From a run or an event to the pull requests, or the branch, that it is about."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from router.model.errors import RouterError
from router.model.github import Authored, CheckRun, Comment, Issue, Job, Pull, Record, Run
from router.model.marker import has_marker
from router.model.targets import BranchTarget, PullTarget, Target
from router.rules import Rules
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.sources.runs import is_branch_run, is_ci, queued_pull
from router.sources.stacks import GHSTACK_BRANCH

_CIFLOW_TAG = re.compile(r"ciflow/.+/(\d{1,9})")


class _Event(Record, frozen=True):
    workflow_run: Run | None = None
    workflow_job: Job | None = None
    pull_request: Issue | None = None
    issue: Issue | None = None
    comment: Comment | None = None


def targets_of_run(repository: Repository, run: Run, rules: Callable[[], Rules]) -> list[Target]:
    """The pull requests and the watched branch that a run is of.

    `rules` is called only for a run on another branch or tag than the default one.
    """
    branch = run.head_branch or ""
    if not is_ci(run):
        return []
    if queued := queued_pull(run):
        return [PullTarget(repository.name, queued)]
    is_pull = run.event.startswith("pull_request")
    if not is_pull and (tag := _CIFLOW_TAG.fullmatch(branch)):
        return [PullTarget(repository.name, int(tag[1]))]
    is_own = is_branch_run(run, repository.name)
    if not is_pull and branch == repository.default_branch:
        return [BranchTarget(repository.name)] if is_own else []
    pulls = pulls_of_run(repository, run)
    found: list[Target] = [PullTarget(repository.name, pull.number) for pull in pulls]
    is_watched = is_own and rules().pattern_for(branch)
    return [*found, BranchTarget(repository.name, branch)] if is_watched else found


def pulls_of_run(repository: Repository, run: Run) -> list[Pull]:
    """The pull requests whose branch the run is on. Only number, head and base are certain."""
    return _linked(repository, run) or _listed(repository, run)


def targets_of_check(
    repository: Repository, check: CheckRun, branches: Sequence[str], rules: Rules
) -> list[Target]:
    """The targets of an outside check. `branches` are the ones that its event named."""
    name, sha = repository.name, check.head_sha
    found: list[Target] = [BranchTarget(name, b) for b in branches if rules.pattern_for(b)]
    pulls = [pull for pull in repository.pulls_of_commit(sha) if pull.head.sha == sha]
    if not pulls:
        # GitHub ties no commit of a fork to its pull request.
        recent = repository.pulls(state="open", sort="updated", direction="desc")
        pulls = [pull for pull in islice(recent, PAGE_SIZE) if pull.head.sha == sha]
    if repository.default_branch in branches or not (branches or pulls):
        found.append(BranchTarget(name))
    return [*found, *(PullTarget(name, pull.number) for pull in pulls)]


def targets_of_commit(repository: Repository, ref: str) -> list[Target]:
    """The default branch for one of its commits, else the open pull requests that it heads."""
    base = repository.merge_base(repository.default_branch, ref)
    if base is None:
        raise RouterError(f"{repository.name} has no commit {ref}. Check it, or push it first.")
    if base.startswith(ref.lower()) or ref == repository.default_branch:
        return [BranchTarget(repository.name)]
    pulls = [pull for pull in repository.pulls_of_commit(ref) if pull.state == "open"]
    if not pulls:
        raise RouterError(
            f"{ref} is not on {repository.default_branch}, and GitHub lists no open pull request "
            "for it. Name the pull request with --pr, or the branch with --branch."
        )
    return [PullTarget(repository.name, pull.number) for pull in pulls]


def targets_of_event(
    repository: Repository, event: str, payload: Mapping[str, Any], rules: Callable[[], Rules]
) -> list[Target]:
    try:
        found = msgspec.convert(payload, _Event)
    except msgspec.ValidationError as error:
        raise RouterError(f"The {event} event is not in GitHub's shape: {error}.") from None
    if event == "workflow_run" and found.workflow_run:
        return targets_of_run(repository, found.workflow_run, rules)
    if event == "workflow_job" and found.workflow_job:
        return targets_of_run(repository, repository.run(found.workflow_job.run_id), rules)
    if event.startswith("pull_request") and found.pull_request:
        return [PullTarget(repository.name, found.pull_request.number)]
    if event == "issue_comment" and found.issue and found.comment:
        issue = found.issue
        pr = issue.number if issue.pull_request is not None else None
        target = target_of_comment(repository.name, found.comment, issue, pr)
        return [target] if target else []
    return []


def target_of_comment(
    repo: str, comment: Authored, thread: Authored, pr: int | None
) -> Target | None:
    """The target that a comment concerns. `pr` is the thread's number, for a pull request."""
    # The bot's own comments and its incidents' issues begin with the marker.
    if has_marker(comment.body) or (pr is None and not has_marker(thread.body)):
        return None
    return PullTarget(repo, pr) if pr else BranchTarget(repo)


def _linked(repository: Repository, run: Run) -> list[Pull]:
    """The pull requests in the run's own list.

    That list is empty for a fork, and can name pull requests of other repositories.
    """
    origin = run.head_repository
    if not (origin and origin.id and origin.full_name.lower() == repository.name.lower()):
        return []
    return [
        Pull(number=link.number, head=replace(link.head, repo=origin), base=link.base)
        for link in filter(None, run.pull_requests or ())
        if link.base.repo and link.base.repo.id == origin.id
        if (link.head.ref, link.head.sha) == (run.head_branch, run.head_sha)
    ]


def _listed(repository: Repository, run: Run) -> list[Pull]:
    """Finds a run's pull requests by its branch, or else by its commit."""
    branch = run.head_branch or ""
    if stacked := GHSTACK_BRANCH.fullmatch(branch):
        branch = f"{stacked[1]}/head"
    origin = (run.head_repository.full_name if run.head_repository else "") or repository.name
    listed = repository.pulls(head=f"{origin.partition('/')[0]}:{branch}", state="all")
    pulls = [pull for pull in listed if pull.head.ref == branch] if branch else []
    # After a newer push, the pull request is reconciled as it stands now.
    current = [pull for pull in pulls if pull.state == "open"]
    exact = [pull for pull in current or pulls if pull.head.sha == run.head_sha]
    if exact or current:
        return exact or current
    return [p for p in repository.pulls_of_commit(run.head_sha) if p.head.sha == run.head_sha]
