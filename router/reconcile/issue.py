"""Carries out the plan for one of the bot's issues."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from router.deliver.authors import AuthorSender
from router.deliver.order import Report
from router.model.github import Comment, Rights, seconds
from router.model.history import History
from router.model.ledger import Click
from router.model.marker import has_marker
from router.plan.commands import command_lines
from router.plan.decide import Plan, decide
from router.plan.incidents import IssuePlan
from router.plan.notices import Subject
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.render.issues import author_comment
from router.render.messages import Post
from router.sources import posts
from router.sources.config import Config
from router.sources.stand_ins import CommentAsIssue, host_of
from router.triage.branches import WatchedBranch

_THREAD = "thread/1"
# A longer conversation is read anew each time, rather than crowd the marker.
MAX_KEPT_COMMENTS = 50


class _KeptThread(Struct, frozen=True):
    """An issue's comments, with nothing but their commands, and who of their authors may answer."""

    comments: list[Comment] = []
    writers: list[str] = []
    members: dict[str, list[str]] = {}


def has_new_comments(each: IssuePlan, changed: Sequence[Comment] = ()) -> bool:
    """Whether the issue's comments differ from those that its marker has kept."""
    kept = {comment.id: comment.updated_at for comment in _kept_thread(each).comments}
    ours = (c for c in changed if each.issue and c.number == each.issue.number)
    is_edited = any(seconds(c.updated_at) > seconds(kept.get(c.id)) for c in ours)
    return each.issue is not None and (each.issue.comments != len(kept) or is_edited)


def _kept_thread(each: IssuePlan) -> _KeptThread:
    return msgspec.json.decode(each.ledger.cache.get(_THREAD, b"{}"), type=_KeptThread)


@dataclass
class IssueReconciler:
    services: Services
    config: Config
    branch: WatchedBranch
    clicks: Sequence[Click]
    # The repository's comments that changed lately.
    changed: Sequence[Comment]

    def reconcile(self, each: IssuePlan, history: History) -> Report:
        """Decides and sends for one issue, and tells the culprit's author.

        An issue with no new comment and no ping to send costs no request for reading.
        """
        services = self.services
        authors = AuthorSender(services.repository, self.config.bots, services.diagnostics)
        if (
            each.issue
            and each.incident.author_to_tell
            and authors.has_told(each.incident, each.issue.number)
        ):
            incident = replace(each.incident, author_to_tell=None)
            each = replace(each, ledger=replace(each.ledger, incident=incident))
        is_idle = not has_new_comments(each, self.changed)
        plan = self._plan(each, history, _kept_thread(each) if is_idle else None)
        if is_idle and plan.pings and each.issue:
            plan = self._plan(each, history, None)
        post = each.issue.comment if isinstance(each.issue, CommentAsIssue) else each.issue
        report = services.carry_out(plan, post, self.config)
        if not each.incident.author_to_tell or plan.subject.closed:
            return report
        text = author_comment(replace(plan, subject=report.subject))
        if services.runtime.send and report.subject.number:
            authors.tell(each.incident, report.subject.number, text)
        comments = (*report.messages.comments, Post(text=text))
        return replace(report, messages=replace(report.messages, comments=comments))

    def _plan(self, each: IssuePlan, history: History, kept: _KeptThread | None) -> Plan:
        repository, issue, incident = self.services.repository, each.issue, each.incident
        comments = kept.comments if kept else repository.comments(issue.number) if issue else []
        number = issue.number if issue else None
        if not repository.about.has_issues:
            number = number or host_of(incident, self.branch, repository)
            # The bot's other comments there are about that pull request.
            comments = [comment for comment in comments if not has_marker(comment.body)]
        before = posts.own_ledger(issue, self.config.bots) if issue else None
        old = before.incident if before else None
        if old and incident.episode > old.episode and not old.goes_on_as(incident):
            incident = replace(incident, after=max((c.id for c in comments), default=0))
        role: Literal["summary", "note"] = "summary" if repository.about.has_issues else "note"
        ledger = replace(each.ledger, incident=incident, role=role)
        _, ledger = posts.read_posts(comments, self.config.bots, ledger)
        subject = Subject(
            repo=repository.name,
            number=number,
            title=issue.title if issue and not each.is_renewed else "",
            url=issue.html_url if issue else "",
            commit=max(each.results, key=lambda r: r.ended_at).commit if each.results else "",
            trunk=self.branch.ref,
            is_incident=True,
            closed=incident.resolved,
        )
        rights = Rights(kept.writers, kept.members) if kept else None
        situation = read_situation(
            self.services, self.config, subject, (), ledger, comments, self.clicks, rights
        )
        cache = {_THREAD: _to_keep(comments, situation.rights)} if comments else {}
        ledger = replace(
            situation.ledger, cache=cache if len(comments) <= MAX_KEPT_COMMENTS else {}
        )
        situation = replace(situation, ledger=ledger, history=history, problems=each.problems)
        return decide(each.results, situation)


def _to_keep(comments: Sequence[Comment], rights: Rights) -> Raw:
    def brief(comment: Comment) -> Comment:
        body = "\n".join(f"/router {line}" for line in command_lines(comment))
        marker = (comment.body or "").partition("\n")[0]
        return replace(comment, body=marker if has_marker(marker) else body, issue_url="")

    logins = {comment.author.lower() for comment in comments}
    members = {team: sorted(logins.intersection(its)) for team, its in rights.members.items()}
    kept = _KeptThread(list(map(brief, comments)), sorted(rights.writers), members)
    return Raw(msgspec.json.encode(kept))
