"""GitHub's REST records, cut down to the fields that are used."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

_FAILED = ("failure", "timed_out")
_MERGED = re.compile(
    r"\A[^\n]*\(#(\d{1,9})\)|\AMerge pull request #(\d{1,9})"
    r"|^Pull Request resolved: \S*/pull/(\d{1,9})",
    re.MULTILINE,
)


class Record(Struct, frozen=True, kw_only=True):
    """A record from GitHub's API. Fields that are not declared here are ignored."""


class User(Record, frozen=True):
    login: str = ""
    type: str = "User"


class Label(Record, frozen=True):
    name: str


class Repo(Record, frozen=True):
    id: int = 0
    full_name: str = ""
    default_branch: str = ""
    has_issues: bool = True
    html_url: str = ""


class Branch(Record, frozen=True):
    ref: str = ""
    sha: str = ""
    # Null once a fork is deleted.
    repo: Repo | None = None


class Authored(Record, frozen=True):
    body: str | None = None
    user: User | None = None
    html_url: str = ""

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class Reactions(Record, frozen=True):
    confused: int = 0


class Comment(Authored, frozen=True, kw_only=True):
    id: int
    created_at: datetime | None = None
    updated_at: datetime | None = None
    issue_url: str = ""
    reactions: Reactions = Reactions()
    author_association: str | None = None

    @property
    def is_from_outside(self) -> bool:
        """Whether GitHub lists the author as no owner, member or collaborator.

        This is only a hint: a membership may be private, and a collaborator may be read-only.
        """
        return self.author_association not in ("OWNER", "MEMBER", "COLLABORATOR")

    @property
    def number(self) -> int:
        """The number of the pull request or issue that the comment is on."""
        return int(self.issue_url.rpartition("/")[2] or 0)


class Issue(Authored, frozen=True, kw_only=True):
    number: int
    title: str = ""
    state: str = "open"
    state_reason: str | None = None
    locked: bool = False
    labels: tuple[Label, ...] = ()
    comments: int | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    # Present on pull requests, which the issue routes list too.
    pull_request: dict[str, object] | None = None

    def has_label(self, name: str) -> bool:
        return any(label.name.lower() == name.lower() for label in self.labels)


class Pull(Issue, frozen=True, kw_only=True):
    head: Branch
    base: Branch
    draft: bool = False
    merged_at: datetime | None = None
    merge_commit_sha: str | None = None

    @property
    def is_from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return head is None or base is None or head.full_name != base.full_name


class ChangedFile(Record, frozen=True):
    filename: str
    status: str = "modified"
    previous_filename: str | None = None
    patch: str | None = None


class Signature(Record, frozen=True):
    name: str = ""
    date: datetime | None = None


class CommitDetail(Record, frozen=True):
    message: str = ""
    author: Signature | None = None
    committer: Signature | None = None


class Commit(Record, frozen=True):
    sha: str
    commit: CommitDetail = CommitDetail()
    # Null where the commit's address belongs to no account.
    author: User | None = None

    @property
    def at(self) -> int:
        """The time of the commit, in seconds since the epoch."""
        return seconds(self.commit.committer.date if self.commit.committer else None)

    @property
    def title(self) -> str:
        return self.commit.message.partition("\n")[0]

    @property
    def pull(self) -> int | None:
        """The number of the merged pull request, from GitHub's or ghstack's commit message."""
        found = _MERGED.search(self.commit.message)
        return int(found[found.lastindex or 0]) if found else None


class Comparison(Record, frozen=True):
    # Oldest first.
    commits: tuple[Commit, ...] = ()
    files: tuple[ChangedFile, ...] = ()


class RunOrJob(Record, frozen=True):
    """What runs and jobs share."""

    id: int
    name: str | None = None
    head_sha: str = ""
    head_branch: str | None = None
    run_attempt: int = 1
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    @property
    def passed(self) -> bool:
        return self.conclusion == "success"

    @property
    def failed(self) -> bool:
        return self.conclusion in _FAILED

    @property
    def timed_out(self) -> bool:
        return self.conclusion == "timed_out"

    @property
    def pending(self) -> bool:
        return self.conclusion is None


class PullLink(Record, frozen=True):
    """An open pull request from a run's branch, to this repository or to any other."""

    number: int
    head: Branch = Branch()
    base: Branch = Branch()


class Run(RunOrJob, frozen=True, kw_only=True):
    """A workflow run. Only `workflow_id` tells its workflow, as `run-name:` can change `name`."""

    workflow_id: int = 0
    check_suite_id: int = 0
    path: str = ""
    display_title: str | None = None
    # When its newest attempt began.
    run_started_at: datetime | None = None
    event: str = ""
    repository: Repo | None = None
    head_repository: Repo | None = None
    # Empty for a fork's branch. GitHub's schema allows a null among them.
    pull_requests: tuple[PullLink | None, ...] | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def is_from_fork(self) -> bool:
        head, base = self.head_repository, self.repository
        return head is not None and base is not None and head.id != base.id

    @property
    def is_rerun(self) -> bool:
        """Whether the run surely ran before. A fork's first run is attempt 2 after approval."""
        return self.run_attempt > (2 if self.is_from_fork else 1)


class Workflow(Record, frozen=True):
    id: int
    name: str


class JobStep(Record, frozen=True):
    name: str = ""
    number: int = 0
    conclusion: str | None = None


class Job(RunOrJob, frozen=True, kw_only=True):
    run_id: int = 0
    runner_name: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    steps: tuple[JobStep, ...] | None = None
    # The runner labels in the job's `runs-on`.
    labels: tuple[str, ...] | None = None

    @property
    def duration(self) -> int:
        """The seconds that the job ran, or 0 where a time is missing."""
        start, end = self.started_at, self.completed_at
        return seconds(end) - seconds(start) if start and end else 0

    @property
    def never_ran(self) -> bool:
        """True of a job that got no runner, and of a check that another job's step created."""
        return not (self.runner_name or self.steps)

    @property
    def failed_step(self) -> JobStep | None:
        ended = (*_FAILED, "cancelled")
        return next((step for step in self.steps or () if step.conclusion in ended), None)


class CheckSuite(Record, frozen=True):
    id: int = 0
    head_branch: str | None = None


class App(Record, frozen=True):
    slug: str | None = None


class CheckOutput(Record, frozen=True):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckRun(RunOrJob, frozen=True, kw_only=True):
    """A check's result: a job of Actions, under the job's id, or a result that an App reports."""

    check_suite: CheckSuite | None = None
    completed_at: datetime | None = None
    app: App | None = None
    output: CheckOutput = CheckOutput()

    @property
    def is_of_actions(self) -> bool:
        return self.app is not None and self.app.slug == "github-actions"


class Status(Record, frozen=True):
    """A commit status, the older way for other CI to report a result."""

    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None
    updated_at: datetime | None = None

    def as_check_run(self, sha: str) -> CheckRun:
        # Whoever writes a status chooses its link, which must not break out of a message's markup.
        link = quote(self.target_url or "", safe=":/?&=#%")
        return CheckRun(
            id=self.id,
            name=self.context,
            head_sha=sha,
            conclusion={"pending": None, "error": "failure"}.get(self.state, self.state),
            html_url=link if link.startswith(("https://", "http://")) else None,
            completed_at=self.updated_at,
            output=CheckOutput(summary=self.description),
        )


class Annotation(Record, frozen=True):
    path: str = ""
    start_line: int | None = None
    annotation_level: str | None = None
    title: str | None = None
    message: str | None = None


class Artifact(Record, frozen=True):
    id: int
    name: str
    expired: bool = False
    created_at: datetime | None = None


class Rights(Struct, frozen=True):
    """Who may speak for a team. All logins and handles are in lower case."""

    writers: Collection[str] = ()
    # The members of each "@org/team" that could be listed.
    members: Mapping[str, Collection[str]] = {}

    def is_listed(self, login: str, handles: Sequence[str]) -> bool:
        login = login.lower()
        return any(
            handle == f"@{login}" or login in self.members.get(handle, ())
            for handle in map(str.lower, handles)
        )


def seconds(moment: datetime | None) -> int:
    """The time in seconds since the epoch, or 0 for a time that GitHub did not give."""
    return int(moment.timestamp()) if moment else 0
