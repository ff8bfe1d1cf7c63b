"""The stored form of what keeps failing: what one issue is about."""

from enum import StrEnum

from router.model.failure import Failure
from router.model.stored import Stored
from router.model.targets import DEFAULT_BRANCH


class IssueKind(StrEnum):
    # A break of a watched branch.
    TRUNK = "trunk"
    # A failure on unrelated pull requests.
    ELSEWHERE = "elsewhere"
    # A team's list of flaky tests.
    FLAKY = "flaky"


class Ground(StrEnum):
    """Why a commit is named as the culprit, surest first."""

    OWN_CI = "own_ci"
    ONLY_COMMIT = "only_commit"
    CLUE = "clue"


class SuspectCommit(Stored, frozen=True, kw_only=True):
    """A commit between a job's last green run and its first red one."""

    sha: str
    title: str = ""
    # A login, or a name where the commit belongs to no account.
    author: str = ""
    pull: int | None = None
    why: str = ""
    has_clue: bool = True


class ListedFlake(Stored, frozen=True, kw_only=True):
    """One row of a team's list of flaky tests."""

    failure: Failure
    times: int = 1
    # Its last sighting, in seconds since the epoch, and that job's page.
    at: int
    url: str | None = None
    # The list's episode whose ping named it; 0 if they heard elsewhere; None until they have.
    episode: int | None = None


class Incident(Stored, frozen=True, kw_only=True):
    """What an issue is about. The ledger's `seen` lists its failures."""

    kind: IssueKind = IssueKind.TRUNK
    # The branch, or the pattern of tags.
    branch: str = DEFAULT_BRANCH
    # Teams, the handles of a CODEOWNERS rule, or nobody.
    owners: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    # The keys of the jobs that are red in any way, and so have to pass.
    jobs: tuple[str, ...] = ()
    # The tests of those jobs that fail on every run, each time with another message.
    varying: tuple[str, ...] = ()
    first_red: str = ""
    last_green: str | None = None
    # When it last failed, in seconds since the epoch.
    red_at: int = 0
    # The first release's form of `ranked`: each is a commit and its subject line.
    suspects: tuple[tuple[str, str], ...] = ()
    # The commits since `last_green`, likeliest first.
    ranked: tuple[SuspectCommit, ...] = ()
    # The first of them, if the evidence is strong enough to name it.
    culprit: str | None = None
    ground: Ground = Ground.CLUE
    # The culprit's author, if the commit has no pull request and the issue mentions them.
    culprit_handle: str | None = None
    # The culprit's author, until the comment on the merged pull request has been posted.
    author_to_tell: str | None = None
    # The pull requests whose merge may have begun it. None where that is not known.
    pulls: tuple[int, ...] | None = None
    # The teams that a mass failure hits.
    affected: tuple[str, ...] = ()
    # Counts its pings: one when it opens, and one for each return or each week's new flakes.
    episode: int = 1
    # The newest comment when the episode began.
    after: int = 0
    # When it has come back lately.
    returns: tuple[int, ...] = ()
    # It keeps coming back, so its issue stays open until it has been green for a week.
    flapping: bool = False
    # The bot closed the issue, and not a person.
    resolved: bool = False
    # The bot closed the issue because the job no longer runs.
    stopped: bool = False
    # Only in a list of flaky tests: its rows, worst first, and the time of its last ping.
    flakes: tuple[ListedFlake, ...] | None = None
    pinged_at: int = 0
    # The list that has replaced this issue for a single flaky test.
    moved_to: int | None = None

    def goes_on_as(self, later: "Incident") -> bool:
        """Whether `later` is this same break, unresolved, so that what people said still holds."""
        return not self.resolved and self.first_red == later.first_red != ""
