"""Finds the open issue of the bot that a failure belongs to."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from router.model.failure import Failure, Verdict
from router.model.github import Issue
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import Ledger, TrackedFailure
from router.triage.jobs import JobResult, is_vague


class OpenIssues:
    """As one pull request sees them: a break that its own merge began is no excuse for it."""

    def __init__(
        self,
        issues: Iterable[tuple[Issue, Ledger]] = (),
        pull: int = 0,
        own_commits: Collection[str] | None = (),
    ) -> None:
        """`own_commits` is None while they are not known. Then the issue itself has to tell."""
        self._listed: dict[ProblemKey, Issue] = {}
        self._by_cause: dict[str, Issue] = {}
        self._breaks: dict[ProblemKey, list[tuple[TrackedFailure, Issue]]] = defaultdict(list)
        for issue, ledger in issues:
            if (incident := ledger.incident) is None or _is_own(incident, pull, own_commits):
                continue
            is_break = incident.kind is IssueKind.TRUNK
            self._by_cause.update(dict.fromkeys(incident.causes if is_break else (), issue))
            for entry in ledger.seen:
                key = entry.key
                self._listed[key] = issue
                if is_break and entry.state == "failing":
                    self._breaks[key].append((entry, issue))

    def listing(self, failure: Failure) -> Issue | None:
        return self._listed.get(key_of(failure))

    def break_of(self, failure: Failure, result: JobResult, verdict: Verdict) -> Issue | None:
        """The less that trunk's own logs show, the more closely the issue has to match.

        `verdict` is what those logs say.
        """
        for entry, issue in self._breaks.get(key_of(failure), ()):
            same_job = job_key(entry.job) == job_key(result.name)
            if is_vague(failure):
                if same_job and result.is_unexplained and entry.step == result.step.name != "":
                    return issue
            elif same_job or verdict is not Verdict.NEW:
                return issue
        is_proven = verdict is Verdict.BROKEN_TRUNK and not is_vague(failure)
        return self._by_cause.get(failure.cause) if is_proven else None


def _is_own(incident: Incident, pull: int, own_commits: Collection[str] | None) -> bool:
    if incident.kind is not IssueKind.TRUNK:
        return False
    if own_commits is not None:
        return incident.first_red in own_commits
    return incident.pulls is None or pull in incident.pulls
