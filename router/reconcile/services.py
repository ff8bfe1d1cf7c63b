"""The connections of one reconcile, and the steps that pull requests and issues share."""

from collections.abc import Iterable, Sequence

from router.deliver.github import GitHubSender
from router.deliver.late_posts import LatePosts
from router.deliver.order import Report, Sender, deliver
from router.deliver.reruns import RerunSender
from router.model.accounts import Destination
from router.model.diagnostics import Diagnostics
from router.model.failure import Problem
from router.model.github import Comment, Issue
from router.model.ledger import Ledger
from router.plan.decide import Plan
from router.plan.deputies import is_unreachable, with_deputies
from router.plan.reasons import Reason
from router.reconcile.runtime import Runtime
from router.rules import Rules
from router.services.cache import ProcessCache
from router.services.github.auth import ACTIONS_BOT
from router.sources.ci import CI
from router.sources.config import Config, load_config, refuse_other_repository, rules_with_checks
from router.sources.kept import Kept
from router.sources.posts import summaries


class Services:
    """GitHub and the chats as one reconcile of one repository sees them, and the time it began."""

    def __init__(self, runtime: Runtime, repo: str) -> None:
        self.runtime = runtime
        self.now = int(runtime.clock().timestamp())
        self.diagnostics = Diagnostics()
        self.repository = runtime.repository(repo)
        if runtime.send and runtime.rule_file:
            refuse_other_repository(runtime.rule_file, self.repository)
        self.kept = Kept(self.repository, runtime.cache)
        self.ci = CI(self.kept, self.diagnostics, self.now)
        self.late_posts = LatePosts(self.repository, runtime.cache, self.now)
        self.chats = runtime.chats(repo, self.repository.client.retries, self.diagnostics)

    def load_config(self, comments: Sequence[Comment] = ()) -> Config:
        """Loads the rules, from the cache in a summary among the `comments` where that serves."""
        runtime, repository = self.runtime, self.repository
        login = runtime.github.login(repository.client.retries)
        for _, ledger in summaries(comments, [login.lower()]):
            self.kept.recall(ledger.cache)
        config = load_config(self.kept, login, runtime.rule_file, runtime.checkout)
        if runtime.send:
            refuse_other_repository(config.ownership.rule_file, repository)
        self.diagnostics.problems += config.flaky.problems
        return config

    def rules_with_checks(self, *, anew: bool = False) -> Rules | None:
        """The rules if they name outside checks, at less cost than `load_config`."""
        if rule_file := self.runtime.rule_file:
            return rule_file.rules if rule_file.rules.checks else None
        return rules_with_checks(self.kept, self.now, anew=anew)

    def with_cache(self, ledger: Ledger, runs: Iterable[int]) -> Ledger:
        """Keeps what was read of these runs in the marker, if the cache ends with the process."""
        is_needed = isinstance(self.runtime.cache, ProcessCache)
        return ledger.with_cache(self.kept.worth_keeping(runs)) if is_needed else ledger

    def carry_out(
        self,
        plan: Plan,
        post: Comment | Issue | None,
        config: Config,
        stand_in: Issue | None = None,
    ) -> Report:
        """Delivers a plan to every destination. `post` holds the ledger, once there is one."""
        if config.login == ACTIONS_BOT:
            plan = with_deputies(plan)
            self._report_team_mentions(plan)
        self.diagnostics.warnings += _warnings(plan, config)
        github = GitHubSender(
            self.repository, post, config.bots, self.diagnostics, self.late_posts, stand_in
        )
        others: list[Sender] = [*self.chats, RerunSender(self.repository, self.diagnostics)]
        return deliver(plan, github, others, self.diagnostics, send=self.runtime.send)

    def _report_team_mentions(self, plan: Plan) -> None:
        for notice in plan.notices:
            teams = [handle for handle in notice.mentions if "/" in handle]
            if teams and notice.ping(Destination.GITHUB):
                advice = (
                    f"A mention of {', '.join(teams)} made with the Actions token notifies nobody. "
                    "Use an App with `members: read` or a token with `read:org`, or list people."
                )
                if is_unreachable(notice, plan):
                    self.diagnostics.problems.append(Problem(f"the ping of {notice.owner}", advice))
                else:
                    self.diagnostics.warnings.append(advice)


def _warnings(plan: Plan, config: Config) -> list[str]:
    """A warning for each ping that would not reach the people whom the rules name."""
    warnings = []
    for notice in plan.notices:
        if notice.owed and notice.owner in plan.rules.teams:
            warnings += config.ownership.rule_file.team_warnings(notice.owner)
        warnings += [
            f"Team {notice.owner} has a {where.label} channel, but {decision.reason.text}."
            for where, decision in notice.decisions.items()
            if notice.owed and decision.reason is Reason.CHAT_OFF
        ]
    return warnings
