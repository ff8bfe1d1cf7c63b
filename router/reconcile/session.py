"""One reconcile's connections, and the steps that pull requests and incidents share."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.deliver import slack as threads
from router.deliver.courier import Courier, catching_up
from router.deliver.home import Home
from router.model.failure import Failure, Problem
from router.model.github import Comment, Issue
from router.model.ledger import Click, Ledger
from router.plan.claims import Claim
from router.plan.conversation import read_conversation
from router.plan.notices import Reason, Subject
from router.plan.pings import INFRA_CAUSE, Situation
from router.plan.plan import Plan
from router.reconcile.outcome import Outcome, Report
from router.reconcile.runtime import Runtime
from router.render.compose import compose
from router.rules import Rules
from router.services.github.auth import ACTIONS_BOT
from router.services.parallel import Once, each
from router.sources.actions.people import read_rights
from router.sources.actions.results import Source
from router.sources.actions.setup import Setup, load_setup, refuse_other_repository
from router.triage.known import DISABLED_LABEL, SEV_LABEL, UNSTABLE_LABEL

MAX_CLICKS = 50


class Session:
    def __init__(self, runtime: Runtime, repo: str) -> None:
        if runtime.send and runtime.rule_file:
            refuse_other_repository(runtime.rule_file, repo)
        self.runtime = runtime
        self.repository = runtime.repository(repo)
        self.source = Source(self.repository, runtime.cache)
        self.slack = runtime.slack(repo)
        self.now = int(runtime.clock().timestamp())
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        self._retry = False
        self._setup: Once[Setup] = Once()
        self._issues: Once[list[Issue]] = Once()

    def setup(self) -> Setup:
        def load() -> Setup:
            setup = load_setup(self.repository, self.runtime.rule_file, self.runtime.checkout)
            if self.runtime.send:
                refuse_other_repository(setup.ownership.rule_file, self.repository.name)
            self.problems += setup.flaky.problems
            return setup

        return self._setup.get(None, load)

    @property
    def rules(self) -> Rules:
        return self.setup().rules

    def login(self) -> str:
        return self.runtime.github.login(self.repository.client.retries)

    def bots(self) -> set[str]:
        return {login.removeprefix("@").lower() for login in (self.login(), *self.rules.bot_logins)}

    def known_issues(self) -> list[Issue]:
        def labelled(label: str) -> list[Issue]:
            return list(self.repository.issues(state="open", labels=label))

        def load() -> list[Issue]:
            labels = (UNSTABLE_LABEL, DISABLED_LABEL, SEV_LABEL)
            return [issue for issues in each(labelled, labels) for issue in issues]

        return self._issues.get(None, load)

    def situation(
        self,
        subject: Subject,
        claims: Sequence[Claim],
        ledger: Ledger,
        comments: Sequence[Comment],
        clicks: Sequence[Click],
    ) -> Situation:
        """Settles what Slack got, and hears what people said."""
        unsettled: dict[str, Problem] = {}
        if self.slack:
            ledger, unsettled = threads.settle(ledger, self.slack)
            self.problems += unsettled.values()
            self._retry |= bool(unsettled)
        ledger = threads.without_moved(ledger, self.rules)
        ledger = _with_clicks(ledger, [click for click in clicks if click.number == subject.number])
        involved = {*ledger.accounts, *(c.owner for c in claims if c.owner and not c.excuse)}
        rights = read_rights(self.repository, comments, involved, self.rules)
        return Situation(
            subject=subject,
            rules=self.rules,
            now=self.now,
            ledger=ledger,
            said=read_conversation(subject, comments, ledger, sorted(involved), self.rules, rights),
            bots=self.bots(),
            # A dry run shows Slack's messages without needing its token.
            slack_on=self.slack is not None or not self.runtime.send,
            unsettled=set(unsettled),
            told_today=self._faults_told(claims, ledger),
        )

    def carry_out(self, plan: Plan, post: Comment | Issue | None) -> Report:
        if self._retry or self.source.interrupted:
            plan = replace(plan, ledger=catching_up(plan.ledger, self.now))
        messages = compose(plan, has_summary=post is not None)
        home, ledger = Home(self.repository, plan.subject, post), plan.ledger
        self._warn(plan)
        if self.runtime.send:
            courier = Courier(plan, home, self.repository, self.slack, self.runtime.cache, self.now)
            courier.deliver(messages)
            ledger = courier.ledger
            self.problems += courier.problems
            self._retry |= courier.retry
            self._check_author(home.post)
        return Report(
            subject=home.subject,
            failures=plan.failures,
            notices=tuple(plan.notices),
            messages=messages,
            ledger=ledger,
            job_urls=plan.job_urls,
        )

    def outcome(self, reports: Sequence[Report] = (), failures: Sequence[Failure] = ()) -> Outcome:
        return Outcome(
            reports=tuple(reports),
            failures=tuple(failures),
            problems=tuple(dict.fromkeys([*self.source.problems, *self.problems])),
            warnings=tuple(dict.fromkeys(self.warnings)),
            retry=self._retry or self.source.interrupted,
        )

    def _faults_told(self, claims: Sequence[Claim], ledger: Ledger) -> set[str]:
        infra = self.rules.infra
        causes = {c.failure.cause for c in claims if c.excuse == Reason.INFRA and c.owner == infra}
        channel = self.rules.teams[infra].slack if infra else None
        if not (infra and causes and channel and self.slack):
            return set()
        if INFRA_CAUSE in ledger.account(infra).slack.causes:
            return set()
        name, cache = self.repository.name, self.runtime.cache
        return threads.faults_told(causes, name, channel.channel, self.slack, cache, self.now)

    def _warn(self, plan: Plan) -> None:
        for notice in plan.notices:
            if notice.owed and notice.owner in plan.rules.teams:
                self.warnings += self.setup().ownership.rule_file.team_warnings(notice.owner)
            if notice.owed and notice.slack.reason == Reason.SLACK_OFF:
                self.warnings.append(
                    f"Team {notice.owner} has a Slack channel, but {notice.slack.reason.text}."
                )
            teams = [handle for handle in notice.mentions if "/" in handle]
            if teams and notice.github.ping and self.login() == ACTIONS_BOT:
                self.warnings.append(
                    f"A mention of {', '.join(teams)} made with the Actions token notifies nobody. "
                    "Use an App with `members: read` or a token with `read:org`, or list people."
                )

    def _check_author(self, post: Comment | Issue | None) -> None:
        if post and post.author.lower() not in self.bots():
            advice = (
                f"it was posted as {post.author}, which this token hides, so the next run "
                f'would ping again. Add `bot_logins: ["{post.author}"]` to owners.yaml.'
            )
            self.problems.append(Problem(post.html_url, advice))


def _with_clicks(ledger: Ledger, clicks: Sequence[Click]) -> Ledger:
    """A click counts only from the channel that the team's message went to."""
    valid = [
        click
        for click in clicks
        if (thread := ledger.account(click.team).thread) and thread.channel == click.channel
    ]
    return replace(ledger, clicks=tuple(dict.fromkeys([*ledger.clicks, *valid]))[-MAX_CLICKS:])
