"""GitHub as a destination. Its summary comment, or its issue, also holds the ledger."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from router.deliver.late_posts import LatePosts
from router.model.accounts import Account, Destination
from router.model.diagnostics import Diagnostics
from router.model.errors import (
    ForbiddenError,
    GoneError,
    LockedError,
    NotFoundError,
    ServiceError,
    UnauthorizedError,
)
from router.model.failure import Problem
from router.model.github import Comment, Issue
from router.model.ledger import Ledger
from router.model.marker import with_note, write_marker
from router.plan.decide import Plan
from router.plan.notices import Subject
from router.render.compose import github_messages
from router.render.messages import Messages, Post
from router.services.github.repository import Repository

NewPost = TypeVar("NewPost", Comment, Issue)

# With fewer requests left, a reconcile that has no ping to send writes nothing for a while.
RESERVE = 100
RESERVE_SECONDS = 900


@dataclass
class GitHubSender:
    repository: Repository
    # The post that holds the ledger, once there is one.
    post: Comment | Issue | None
    bots: Collection[str]
    diagnostics: Diagnostics
    late_posts: LatePosts
    # The issue that takes the posts of a locked conversation, once there is one.
    stand_in: Issue | None = None
    # A write was refused because the conversation is locked, or issues are switched off.
    has_no_place: bool = False
    _created: int = 0

    @property
    def is_open(self) -> bool:
        """Whether the post exists, and is no closed issue."""
        return isinstance(self.post, Comment) or bool(self.post and self.post.state == "open")

    def saves_requests(self, plan: Plan) -> bool:
        """Whether the plan has to wait, since the last requests of the hour are kept for pings."""
        remaining = self.repository.client.remaining
        if (
            remaining is None
            or remaining >= RESERVE
            or plan.pings
            or plan.reruns
            or self.post is None
        ):
            return False
        self.diagnostics.warnings.append(
            f"Only {remaining} requests are left this hour, and are kept for pings. Edits wait."
        )
        self.diagnostics.put_off(plan.situation.now + RESERVE_SECONDS)
        return True

    def placed(self, subject: Subject) -> Subject:
        """The subject, with the number and address of the issue that was opened for it."""
        if subject.number is None and isinstance(post := self.post, Issue):
            return replace(subject, number=post.number, url=post.html_url, title=post.title)
        return subject

    def render(self, plan: Plan) -> Messages:
        return github_messages(plan, has_summary=self.post is not None)

    def announce(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        """The ledger as it is once the summary, with the pings in it, is stored."""
        assert messages.summary
        return replace(_with_post(plan, ledger, messages.summary), live=messages.summary.live)

    def store(
        self, plan: Plan, messages: Messages, ledger: Ledger, *, is_first: bool = False
    ) -> bool:
        """Writes the summary below the ledger's marker. Returns whether it stands there now."""
        if messages.summary is None:
            return False
        try:
            self._write(plan, ledger, messages.summary.text, messages.title)
        except ServiceError as error:
            if is_first and isinstance(error, UnauthorizedError | ForbiddenError):
                raise
            self._failed("the summary", plan.subject, error)
            return False
        return True

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        """Posts the later pings, the answers, the labels and the reactions."""
        if (number := plan.subject.number) is None:
            return ledger
        for post in messages.comments:
            told = _with_post(plan, ledger, post)
            accounts = {owner: Account(github=told.account(owner).github) for owner in post.pinged}
            note = Ledger(role="note", accounts=accounts, answered=post.answers)
            create = partial(self._comment, plan, number, note, post.text)
            ledger = told if self._try("a comment", plan, create) else ledger
        labels = _missing_labels(plan, ledger)
        if labels and self._try(
            "the labels", plan, partial(self.repository.add_labels, number, labels)
        ):
            ledger = replace(ledger, labels=(*ledger.labels, *labels))
        for comment_id, obeyed in plan.reactions.items():
            react = partial(self.repository.react, comment_id, "+1" if obeyed else "confused")
            if self._try("a reaction", plan, react):
                ledger = ledger.with_answered([comment_id])
        if self.post and self.post.author.lower() not in self.bots:
            advice = (
                f"it was posted as {self.post.author}, which this token hides, so the next run "
                f'would ping again. Add `bot_logins: ["{self.post.author}"]` to owners.yaml.'
            )
            self.diagnostics.problems.append(Problem(self.post.html_url, advice))
        return ledger

    def _write(self, plan: Plan, ledger: Ledger, text: str, title: str) -> None:
        """Writes only what differs. An issue's state changes together with its ledger."""
        repository, post, subject = self.repository, self.post, plan.subject
        is_stand_in = isinstance(post, Issue) and not subject.is_incident
        body = _body(ledger, text, subject.number if is_stand_in else None)
        body = with_note(body, post.body if post else None)
        if post is None and subject.number is not None:
            self.post = self._comment(plan, subject.number, ledger, text)
        elif post is None:
            self.post = self._create(plan, partial(repository.create_issue, title, body), title)
        elif post.body != body and isinstance(post, Comment):
            repository.edit_comment(post.id, body)
            self.post = replace(post, body=body)
        elif post.body != body and isinstance(post, Issue):
            fields = {"body": body} | ({} if subject.title else {"title": title})
            if subject.closed and self.is_open:
                is_done = not (plan.ledger.incident and plan.ledger.incident.stopped)
                fields.update(
                    state="closed", state_reason="completed" if is_done else "not_planned"
                )
            elif not (subject.closed or self.is_open or is_stand_in):
                fields.update(state="open")
            repository.edit_issue(post.number, **fields)
            self.post = replace(post, body=body, state=fields.get("state", post.state))

    def _comment(self, plan: Plan, number: int, ledger: Ledger, text: str) -> Comment | Issue:
        """Posts a comment. If the thread is locked and a ping is due, an issue stands in."""
        repository, body = self.repository, _body(ledger, text)
        try:
            return self._create(plan, partial(repository.create_comment, number, body))
        except LockedError:
            if not (plan.pings and repository.about.has_issues):
                raise
        if self.stand_in:
            return self._create(
                plan, partial(repository.create_comment, self.stand_in.number, body)
            )
        title, body = f"CI failures in #{number}, which is locked", _body(ledger, text, number)
        self.stand_in = self._create(plan, partial(repository.create_issue, title, body))
        return self.stand_in

    def _create(self, plan: Plan, create: Callable[[], NewPost], title: str = "") -> NewPost:
        own = sum(comment.author.lower() in self.bots for comment in plan.situation.comments)
        place = plan.subject.number or title
        posted = self.late_posts.create_once(place, create, own + self._created)
        self._created += 1
        return posted

    def _try(self, what: str, plan: Plan, write: Callable[[], object]) -> bool:
        try:
            write()
        except ServiceError as error:
            self._failed(what, plan.subject, error)
            return False
        return True

    def _failed(self, what: str, subject: Subject, error: ServiceError) -> None:
        place = f"{subject.repo}#{subject.number}" if subject.number else subject.repo
        self.diagnostics.refused(None, f"{what} on {place}", error)
        # Someone deleted the post while this was running. The next reconcile writes a new one.
        self.diagnostics.retry |= isinstance(error, NotFoundError)
        are_issues_off = isinstance(error, GoneError) and subject.number is None
        self.has_no_place |= are_issues_off or isinstance(error, LockedError)


def _body(ledger: Ledger, text: str, stands_in_for: int | None = None) -> str:
    return f"{write_marker(replace(ledger, stands_in_for=stands_in_for or 0))}\n{text}"


def _with_post(plan: Plan, ledger: Ledger, post: Post) -> Ledger:
    for notice in plan.notices:
        if notice.owner in post.pinged and (ping := notice.ping(Destination.GITHUB)):
            ledger = ledger.with_ping(notice.owner, Destination.GITHUB, ping)
    return replace(ledger, usage_given=ledger.usage_given or bool(post.answers)).with_answered(
        post.answers
    )


def _missing_labels(plan: Plan, ledger: Ledger) -> list[str]:
    """The pinged teams' labels that were never added. One that was taken off stays off."""
    teams = plan.rules.teams
    pinged = (owner for owner, account in ledger.accounts.items() if account.github.pings)
    wanted = (label for owner in pinged if owner in teams for label in teams[owner].labels)
    return [label for label in dict.fromkeys(wanted) if label not in ledger.labels]
