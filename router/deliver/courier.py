"""Carries out one plan, in an order that a crash at any point cannot turn into a second ping.

A GitHub ping and its record are one write. A Slack ping is announced in the ledger first.
"""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from router.deliver import slack as threads
from router.deliver.home import Home, with_marker
from router.model.errors import ServiceError
from router.model.failure import Problem
from router.model.ledger import MAX_CAUSES, Account, Ledger
from router.plan.notices import Reason
from router.plan.pings import INFRA_CAUSE
from router.plan.plan import Plan
from router.render.compose import compose
from router.render.messages import Messages, Post, SlackMessage
from router.services.cache import Cache
from router.services.github.repository import Repository
from router.services.slack import SlackClient

CATCH_UP_SECONDS = 600


def catching_up(ledger: Ledger, now: int) -> Ledger:
    """Asks for another reconcile soon, since no event marks the end of an outage."""
    return replace(ledger, wake_at=now + CATCH_UP_SECONDS)


class Courier:
    def __init__(
        self,
        plan: Plan,
        home: Home,
        repository: Repository,
        slack: SlackClient | None,
        cache: Cache,
        now: int,
    ) -> None:
        self._plan = plan
        self._notices = {notice.owner: notice for notice in plan.notices}
        self._home = home
        self._repository = repository
        self._slack = slack
        self._cache = cache
        self._now = now
        self.ledger = plan.ledger
        self.problems: list[Problem] = []
        self.retry = False

    def deliver(self, messages: Messages) -> None:
        """Raises ServiceError where GitHub refuses the first write for good."""
        announced = self._announce(messages)
        if announced and self._home.subject != self._plan.subject:
            # The issue has only now got the address that Slack's messages link to.
            again = compose(replace(self._plan, subject=self._home.subject), has_summary=True)
            messages = replace(messages, slack_posts=again.slack_posts)
        if messages.summary and not announced:
            return
        for post in messages.comments:
            self._try("a comment", partial(self._comment, post))
        if self._slack:
            for message in messages.slack_posts:
                self._post(self._slack, message)
            for message in messages.slack_updates:
                self._update(self._slack, message)
        self._label()
        for comment_id in self._plan.reactions:
            self._try("a reaction", partial(self._react, comment_id))
        if self.retry:
            self.ledger = catching_up(self.ledger, self._now)
        if summary := messages.summary:
            self._try(
                "the summary", lambda: self._home.save(self.ledger, summary.text, messages.title)
            )

    def _announce(self, messages: Messages) -> bool:
        """Stores the summary with its pings and the intents, if anything depends on that."""
        if (summary := messages.summary) is None:
            return False
        ledger = replace(self._told(summary), live=summary.live)
        for message in messages.slack_posts:
            ping = self._notices[message.team].slack.ping
            assert ping
            ledger = threads.intend(ledger, message, ping)
        if self._home.post is None or self._home.is_closed_issue or messages.slack_posts:
            try:
                # Should this process die before the last write, a schedule finishes its work.
                first = catching_up(ledger, self._now) if messages.slack_posts else ledger
                self._home.save(first, summary.text, messages.title)
            except ServiceError as error:
                if error.code in (401, 403):
                    raise
                self._failed("the summary", error)
                return False
        self.ledger = ledger
        return True

    def _told(self, post: Post) -> Ledger:
        ledger = self.ledger.with_answered(post.answers)
        for owner in post.pinged:
            ping = self._notices[owner].github.ping
            assert ping
            ledger = ledger.with_account(owner, github=ledger.account(owner).github.plus(ping))
        return ledger

    def _comment(self, post: Post) -> None:
        ledger = self._told(post)
        accounts = {owner: Account(github=ledger.account(owner).github) for owner in post.pinged}
        note = Ledger(role="note", accounts=accounts, answered=post.answers)
        assert self._home.subject.number is not None
        self._repository.create_comment(self._home.subject.number, with_marker(note, post.text))
        self.ledger = ledger

    def _post(self, slack: SlackClient, message: SlackMessage) -> None:
        team, repo = message.team, self._plan.subject.repo
        intent = self.ledger.account(team).intent
        assert intent
        spared = self._notices[team].spared if INFRA_CAUSE in intent.ping.causes else ()
        faults = sorted({failure.cause for why, failure in spared if why == Reason.INFRA})[
            :MAX_CAUSES
        ]
        payload = {
            "key": intent.key,
            "repo": repo,
            **({"faults": " ".join(faults)} if faults else {}),
        }
        try:
            posted = slack.post(
                message.channel, message.text, message.blocks, payload, message.thread_ts
            )
        except ServiceError as error:
            self._slack_failed(message, error)
            if not error.unsure:
                self.ledger = self.ledger.with_account(team, intent=None)
            return
        self.ledger = threads.arrived(self.ledger, team, posted, threads.fingerprint(message))
        threads.remember_faults(faults, repo, self._cache, self._now)

    def _update(self, slack: SlackClient, message: SlackMessage) -> None:
        thread, shown = self.ledger.account(message.team).thread, threads.fingerprint(message)
        if thread is None or thread.shown == shown:
            return
        try:
            slack.update(thread.channel, thread.ts, message.text, message.blocks)
            thread = replace(thread, shown=shown)
        except ServiceError as error:
            if error.code not in ("message_not_found", "cant_update_message"):
                self._slack_failed(message, error)
                return
            # Someone deleted it, or the app has changed. The next ping starts a new one.
            thread = None
        self.ledger = self.ledger.with_account(message.team, thread=thread)

    def _label(self) -> None:
        """Each label is added once, so that taking it off again is respected."""
        teams = self._plan.rules.teams
        pinged = (owner for owner, account in self.ledger.accounts.items() if account.github.pings)
        wanted = (label for owner in pinged if owner in teams for label in teams[owner].labels)
        labels = [label for label in dict.fromkeys(wanted) if label not in self.ledger.labels]
        if not labels or (number := self._home.subject.number) is None:
            return
        if self._try("the labels", lambda: self._repository.add_labels(number, labels)):
            self.ledger = replace(self.ledger, labels=(*self.ledger.labels, *labels))

    def _react(self, comment_id: int) -> None:
        self._repository.react(comment_id)
        self.ledger = self.ledger.with_answered([comment_id])

    def _try(self, what: str, write: Callable[[], None]) -> bool:
        try:
            write()
        except ServiceError as error:
            self._failed(what, error)
            return False
        return True

    def _failed(self, what: str, error: ServiceError) -> None:
        subject = self._home.subject
        place = f"{subject.repo}#{subject.number}" if subject.number else subject.repo
        self.problems.append(Problem(f"{what} on {place}", str(error)))
        # 404: the post was deleted under our hands.
        self.retry |= error.transient or error.code == 404

    def _slack_failed(self, message: SlackMessage, error: ServiceError) -> None:
        self.problems.append(threads.problem(message.team, message.channel, error))
        self.retry |= error.transient
