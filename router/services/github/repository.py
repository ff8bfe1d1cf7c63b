"""The REST routes of one repository, typed."""

from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import BinaryIO, TypeVar
from urllib.parse import quote

from router.model.errors import (
    ForbiddenError,
    GoneError,
    RenamedError,
    ServiceError,
    UnprocessableError,
)
from router.model.github import (
    Annotation,
    Artifact,
    Authored,
    ChangedFile,
    CheckRun,
    Comment,
    Commit,
    Comparison,
    Issue,
    Job,
    Pull,
    Record,
    Repo,
    Run,
    Status,
    User,
    Workflow,
)
from router.services.github.client import PAGE_SIZE, Client, decode
from router.services.github.downloads import download
from router.services.parallel import Once

T = TypeVar("T")
Posted = TypeVar("Posted", bound=Authored)

# Long enough for a write that timed out at GitHub's edge to show in a listing.
SETTLE_SECONDS = 2.0
RECENT_RUNS = 30
# GitHub lists this many of a commit's files on the first page.
MAX_COMMIT_FILES = 300


class _Content(Record, frozen=True):
    content: str = ""
    encoding: str = ""


class _TreeEntry(Record, frozen=True):
    path: str
    type: str = "blob"
    sha: str = ""


class _Tree(Record, frozen=True):
    tree: tuple[_TreeEntry, ...] = ()
    truncated: bool = False


class _MergeBase(Record, frozen=True):
    merge_base_commit: Commit


class _Ref(Record, frozen=True):
    ref: str


class _CommitFiles(Record, frozen=True):
    files: tuple[ChangedFile, ...] = ()


class _Runs(Record, frozen=True):
    workflow_runs: tuple[Run, ...] = ()


class _Access(Record, frozen=True):
    permission: str = "none"


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class Repository:
    """One repository. `name` changes as soon as an answer shows that it was renamed."""

    def __init__(self, name: str, client: Client, follow_renames: bool = True) -> None:
        self.name = name
        self.client = client
        self._follow_renames = follow_renames
        self._about: Once[Repo] = Once()
        self._trees: Once[_Tree | None] = Once()

    @property
    def _root(self) -> str:
        return f"/repos/{self.name}"

    def is_called(self, name: str) -> bool:
        """Whether this is its name, or a former one that GitHub still redirects."""
        if name.lower() == self.name.lower():
            return True
        try:
            found = self.client.find(Repo, f"/repos/{quote(name)}")
        except ForbiddenError:
            return False
        return found is not None and found.full_name == self.about.full_name

    # Files and commits

    @property
    def about(self) -> Repo:
        return self._about.get(None, lambda: self._renamed(self.client.get(Repo, self._root)))

    def learn(self, about: Repo | None) -> None:
        """Takes what another answer told of this repository, which saves asking."""
        if about and about.default_branch:
            self._about.get(None, lambda: self._renamed(about))

    def _renamed(self, about: Repo) -> Repo:
        # PyGithub follows the 301 of a former name without a word, so only the answer tells.
        if about.full_name and about.full_name.lower() != self.name.lower():
            if not self._follow_renames:
                raise RenamedError(self.name, about.full_name)
            self.name = about.full_name
        return about

    @property
    def default_branch(self) -> str:
        return self.about.default_branch

    def blobs(self, ref: str) -> dict[str, str] | None:
        """Each file's git hash. None where GitHub gives only a part, which would mislead."""
        path = f"{self._root}/git/trees/{quote(ref)}"
        tree = self._trees.get(ref, lambda: self.client.find(_Tree, path, recursive=1))
        if tree is None or tree.truncated:
            return None
        return {entry.path: entry.sha for entry in tree.tree if entry.type == "blob"}

    def file(self, name: str, ref: str) -> bytes | None:
        path = f"{self._root}/contents/{quote(name)}"
        found = self.client.find(_Content, path, ref=ref)
        if found is None:
            return None
        if found.encoding == "base64":
            return b64decode(found.content)
        # Over 1 MB.
        raw = self.client.request("GET", path, {"ref": ref}, accept="application/vnd.github.raw")
        return raw.body.encode()

    def history(self, ref: str) -> list[Commit]:
        """The newest hundred commits, newest first."""
        path = f"{self._root}/commits"
        return self.client.find(list[Commit], path, sha=ref, per_page=PAGE_SIZE) or []

    def commit_files(self, sha: str) -> tuple[ChangedFile, ...] | None:
        """The first MAX_COMMIT_FILES files that it changed, or None for an unknown commit."""
        found = self.client.find(_CommitFiles, f"{self._root}/commits/{sha}")
        return found.files if found else None

    def merge_base(self, base: str, head: str) -> str | None:
        path = f"{self._root}/compare/{quote(base)}...{quote(head)}"
        found = self.client.find(_MergeBase, path, per_page=1)
        return found.merge_base_commit.sha if found else None

    def comparison(self, base: str, head: str) -> Comparison:
        """What `head` has and `base` lacks: up to 250 commits, and 300 files."""
        path = f"{self._root}/compare/{quote(base)}...{quote(head)}"
        return self.client.find(Comparison, path) or Comparison()

    def tags(self, prefix: str) -> list[str]:
        refs = self.client.pages(_Ref, f"{self._root}/git/matching-refs/tags/{quote(prefix)}")
        return [each.ref.removeprefix("refs/tags/") for each in refs]

    # Actions

    def run(self, run_id: int) -> Run:
        return self.client.get(Run, f"{self._root}/actions/runs/{run_id}")

    def runs(self, workflow_file: str = "", **filters: str) -> Iterator[Run]:
        """Newest first: those of all workflows, or of the one in this file."""
        scope = f"/workflows/{quote(workflow_file)}" if workflow_file else ""
        path = f"{self._root}/actions{scope}/runs"
        return self.client.pages(Run, path, "workflow_runs", **filters)

    def jobs(self, run_id: int) -> list[Job]:
        # After a partial re-run, `latest` has been seen to omit the jobs that were not re-run.
        path = f"{self._root}/actions/runs/{run_id}/jobs"
        return list(self.client.pages(Job, path, "jobs", filter="all"))

    def runs_of(self, workflow: int) -> list[Run]:
        """A workflow's newest runs. The listing has no filter, so it does not lag behind."""
        path = f"{self._root}/actions/workflows/{workflow}/runs"
        found = self.client.find(_Runs, path, per_page=RECENT_RUNS)
        return list(found.workflow_runs) if found else []

    def workflows(self) -> list[Workflow]:
        return list(self.client.pages(Workflow, f"{self._root}/actions/workflows", "workflows"))

    def check_runs(self, sha: str, **filters: str) -> list[CheckRun]:
        path = f"{self._root}/commits/{sha}/check-runs"
        return list(self.client.pages(CheckRun, path, "check_runs", **filters))

    def statuses(self, sha: str) -> list[CheckRun]:
        """The commit's newest status of each context."""
        listed = self.client.pages(Status, f"{self._root}/commits/{sha}/status", "statuses")
        return [status.as_check_run(sha) for status in listed]

    def annotations(self, check_id: int) -> list[Annotation]:
        """The first hundred annotations of a check run, or of a job."""
        path = f"{self._root}/check-runs/{check_id}/annotations"
        return self.client.find(list[Annotation], path, per_page=PAGE_SIZE) or []

    def artifacts(self, run_id: int) -> list[Artifact]:
        path = f"{self._root}/actions/runs/{run_id}/artifacts"
        return list(self.client.pages(Artifact, path, "artifacts"))

    def read_log(self, job_id: int, read: Callable[[BinaryIO], T]) -> T:
        return download(self.client, f"{self._root}/actions/jobs/{job_id}/logs", read)

    def read_artifact(self, artifact_id: int, read: Callable[[BinaryIO], T]) -> T:
        return download(self.client, f"{self._root}/actions/artifacts/{artifact_id}/zip", read)

    # Pull requests, issues and people

    def pull(self, number: int) -> Pull:
        pull = self.client.get(Pull, f"{self._root}/pulls/{number}")
        self.learn(pull.base.repo)
        return pull

    def pulls(self, **filters: str) -> Iterator[Pull]:
        return self.client.pages(Pull, f"{self._root}/pulls", **filters)

    def pulls_of_commit(self, sha: str) -> list[Pull]:
        return self.client.find(list[Pull], f"{self._root}/commits/{sha}/pulls") or []

    def changed_files(self, number: int) -> list[ChangedFile]:
        return list(self.client.pages(ChangedFile, f"{self._root}/pulls/{number}/files"))

    def issues(self, **filters: str) -> Iterator[Issue]:
        try:
            listed = self.client.pages(Issue, f"{self._root}/issues", **filters)
            yield from (issue for issue in listed if issue.pull_request is None)
        except (GoneError, UnprocessableError):
            return  # Issues are switched off, or the `creator` has never been seen.

    def issue(self, number: int) -> Issue | None:
        with suppress(GoneError):
            return self.client.find(Issue, f"{self._root}/issues/{number}")
        return None

    def comments(self, number: int) -> list[Comment]:
        return list(self.client.pages(Comment, f"{self._root}/issues/{number}/comments"))

    def comments_since(self, moment: datetime) -> Iterator[Comment]:
        """All comments changed since, latest first, so that an edit between pages hides none."""
        path, since = f"{self._root}/issues/comments", timestamp(moment)
        return self.client.pages(Comment, path, since=since, sort="updated", direction="desc")

    def user_exists(self, login: str) -> bool:
        return self.client.find(User, f"/users/{quote(login)}") is not None

    def permission(self, login: str) -> str | None:
        """admin, write, read or none; None where the token may not ask."""
        path = f"{self._root}/collaborators/{quote(login)}/permission"
        try:
            return (self.client.find(_Access, path) or _Access()).permission
        except ForbiddenError:
            return None

    def can_write(self, login: str) -> bool:
        return self.permission(login) in ("admin", "write")

    def team_members(self, handle: str) -> list[str]:
        organisation, slug = handle.removeprefix("@").split("/", 1)
        members = self.client.pages(User, f"/orgs/{organisation}/teams/{slug}/members")
        return [member.login for member in members]

    # Writes

    def create_comment(self, number: int, body: str) -> Comment:
        path = f"{self._root}/issues/{number}/comments"
        return self._create(Comment, path, {"body": body}, lambda: self.comments(number))

    def edit_comment(self, comment_id: int, body: str) -> None:
        self.client.request(
            "PATCH", f"{self._root}/issues/comments/{comment_id}", body={"body": body}
        )

    def delete_comment(self, comment_id: int) -> None:
        self.client.request("DELETE", f"{self._root}/issues/comments/{comment_id}")

    def create_issue(self, title: str, body: str) -> Issue:
        fields = {"title": title, "body": body}
        return self._create(
            Issue, f"{self._root}/issues", fields, lambda: list(islice(self.issues(), PAGE_SIZE))
        )

    def edit_issue(self, number: int, **fields: str) -> None:
        self.client.request("PATCH", f"{self._root}/issues/{number}", body=fields)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        path = f"{self._root}/issues/{number}/labels"
        self.client.request("POST", path, body={"labels": list(labels)})

    def react(self, comment_id: int, content: str) -> None:
        path = f"{self._root}/issues/comments/{comment_id}/reactions"
        self.client.request("POST", path, body={"content": content})

    def rerun_failed_jobs(self, run_id: int) -> None:
        self.client.request(
            "POST", f"{self._root}/actions/runs/{run_id}/rerun-failed-jobs", body={}
        )

    def rerun_job(self, job_id: int) -> None:
        self.client.request("POST", f"{self._root}/actions/jobs/{job_id}/rerun", body={})

    def _create(
        self,
        shape: type[Posted],
        path: str,
        fields: dict[str, str],
        listing: Callable[[], list[Posted]],
    ) -> Posted:
        """POST once. After an answer that leaves it open, look whether it was stored."""
        try:
            return decode(self.client.request("POST", path, body=fields).body, shape, path)
        except ServiceError as error:
            if error.unsure and self.client.retries.wait(SETTLE_SECONDS):
                # The marker in the body makes it unique.
                for posted in listing():
                    if (posted.body or "").strip() == fields["body"].strip():
                        return posted
            # It may still turn up, so only a later reconcile, which reads first, sends it again.
            raise
