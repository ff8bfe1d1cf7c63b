"""Finds the open issue of the bot that a failure belongs to."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from router.model.failure import Failure, Verdict
from router.model.github import Issue
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import Ledger, TrackedFailure
from router.model.targets import DEFAULT_BRANCH
from router.triage.jobs import JobResult, is_vague


class OpenIssues:
    """The bot's open issues that can excuse one pull request's failures.

    A break that the pull request's own merge began is left out. `own_commits` tells which those are
    or, while it is None, the issue's own list of pull requests does.
    """

    def __init__(
        self,
        issues: Iterable[tuple[Issue, Ledger]] = (),
        pull: int = 0,
        own_commits: Collection[str] | None = (),
        branch: str = DEFAULT_BRANCH,
    ) -> None:
        """`own_commits` is None while they are not known. Then the issue itself has to tell."""
        self._listed: dict[ProblemKey, Issue] = {}
        self._floods: dict[str, Issue] = {}
        self._breaks: dict[ProblemKey, list[tuple[TrackedFailure, Issue]]] = defaultdict(list)
        for issue, ledger in issues:
            if (incident := ledger.incident) is None or _is_own(incident, pull, own_commits):
                continue
            self._listed.update((key_of(row.failure), issue) for row in incident.flakes or ())
            for entry in ledger.seen if incident.branch == branch else ():
                self._listed[entry.key] = issue
                if incident.kind is IssueKind.TRUNK and entry.state == "failing":
                    # Any cause is the same for a test whose message varies from run to run.
                    varies = entry.key.test in incident.varying
                    key = entry.key._replace(cause="") if varies else entry.key
                    self._breaks[key].append((entry, issue))
                    self._floods.update({} if entry.cause else {job_key(entry.job): issue})

    def listing(self, failure: Failure) -> Issue | None:
        """The open issue of any kind that lists the failure."""
        return self._listed.get(key_of(failure))

    def break_of(self, failure: Failure, result: JobResult, verdict: Verdict) -> Issue | None:
        """The open issue of the break that this failure is part of.

        `verdict` is what trunk's own logs say. The less they show, the more closely the issue has
        to match.
        """
        key = key_of(failure)
        in_any_words = self._breaks.get(key._replace(cause=""), []) if key.test else []
        for entry, issue in self._breaks.get(key, []) + in_any_words:
            same_job = job_key(entry.job) == job_key(result.name)
            if is_vague(failure):
                if same_job and result.is_unexplained and entry.step == result.step.name != "":
                    return issue
            elif same_job or verdict is not Verdict.NEW:
                return issue
        is_proven = verdict is Verdict.BROKEN_TRUNK and not is_vague(failure)
        # An issue lists only the first of very many failures, and then one entry without a cause.
        return self._floods.get(job_key(result.name)) if is_proven else None


def _is_own(incident: Incident, pull: int, own_commits: Collection[str] | None) -> bool:
    """Whether the pull request's own merge may have begun this break."""
    if incident.kind is not IssueKind.TRUNK:
        return False
    if own_commits is not None:
        return incident.first_red in own_commits
    return incident.pulls is None or pull in incident.pulls
