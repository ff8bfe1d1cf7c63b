"""A pull request or an issue as plain values, which `decide` reconciles without any service."""

from datetime import UTC, datetime

from msgspec.structs import replace

from router.model.accounts import Destination
from router.model.failure import Failure, Kind, Verdict
from router.model.github import Comment, Rights, User
from router.model.history import History
from router.model.ledger import Ledger
from router.model.marker import read_marker, write_marker
from router.plan.decide import decide
from router.plan.notices import Subject
from router.plan.progress import track
from router.plan.situation import Situation
from router.render.compose import github_messages
from router.rules import load_rules
from router.triage.jobs import JobResult, JobState

MINUTE, HOUR, DAY = 60, 3600, 86400
# Monday 2025-01-06, 00:00 UTC.
START = 1_736_121_600
RULES = """\
version: 1
teams:
  arm:
    paths: [backends/arm, examples/arm]
    cc: [arm-one, arm-two]
    members: [erik, acme/arm-devs]
    escalate: {after: 24h, cc: [arm-lead]}
  xnnpack:
    paths: [backends/xnnpack]
    cc: [xnn-one]
  backends:
    paths: [backends]
    cc: [backends-one]
"""
ARM = ["@arm-one", "@arm-two"]
RIGHTS = Rights(writers={"maintainer"}, members={"@acme/arm-devs": {"freja"}})


def failure(cause, team="arm", **fields):
    path = f"backends/{team}/test_{cause}.py"
    defaults = {
        "kind": Kind.TEST,
        "test": f"{path}::test_it",
        "path": path,
        "message": f"no {cause}",
        "jobs": ("unittest",),
        "verdict": Verdict.NEW,
        "teams": (team,) if team else (),
    }
    return Failure(cause=cause, **defaults | fields)


class Thread:
    def __init__(self, number=1, rules=RULES, changed=("core/graph.py",), incident=None, **subject):
        self.rules = load_rules(rules.encode(), "owners.yaml").rules
        self.subject = Subject(
            repo="acme/widgets",
            number=number,
            url=f"https://github.test/acme/widgets/pull/{number}",
            is_incident=incident is not None,
            **{"author": "" if incident else "pr-author", **subject},
        )
        self.changed, self.ledger, self.history = changed, Ledger(incident=incident), History()
        self.now, self.results, self.comments = START, [], []
        self.plan = self.summary = None
        # The bot's later comments, every handle that it has mentioned, and its reactions.
        self.posts, self.notified, self.reactions = [], [], {}

    def push(self, *failures, state=None, **fields):
        """A new commit, whose one job fails so. A word stands for a failure of Arm's."""
        self.now += MINUTE
        self.subject = replace(self.subject, commit=f"{self.now:x}")
        result = JobResult(
            name="unittest",
            commit=self.subject.commit,
            state=state or (JobState.FAILED if failures else JobState.PASSED),
            failures=tuple(failure(f) if isinstance(f, str) else f for f in failures),
            **{"ended_at": self.now, **fields},
        )
        self.results = [result]
        return self

    def comment(self, login, body, type="User"):
        self.now += MINUTE
        number = len(self.comments) + 1
        self.comments.append(
            Comment(
                id=number,
                body=body,
                user=User(login=login, type=type),
                html_url=f"{self.subject.url}#issuecomment-{number}",
                created_at=datetime.fromtimestamp(self.now, UTC),
            )
        )
        return self

    def reconcile(self, after=5):
        """Decides, renders, and stores the ledger as if all had arrived. Returns who was pinged."""
        self.now += after
        if self.ledger.incident:
            self.ledger = replace(self.ledger, seen=track((), self.results, self.rules))
        situation = Situation(
            subject=self.subject,
            rules=self.rules,
            now=self.now,
            ledger=self.ledger,
            changed=self.changed,
            history=self.history,
            comments=self.comments,
            rights=RIGHTS,
        )
        self.plan = plan = decide(self.results, situation)
        messages = github_messages(plan, has_summary=self.summary is not None)
        new = [*filter(None, [self.summary is None and messages.summary]), *messages.comments]
        ledger = plan.ledger
        for notice, where in plan.pings:
            ledger = ledger.with_ping(notice.owner, where, notice.ping(where))
        answers = [number for post in messages.comments for number in post.answers]
        ledger = ledger.with_answered([*plan.reactions, *answers])
        ledger = replace(ledger, usage_given=ledger.usage_given or bool(answers))
        self.ledger = read_marker(write_marker(ledger), "the marker")
        self.summary = messages.summary and messages.summary.text
        self.reactions |= plan.reactions
        self.posts += [post.text for post in messages.comments]
        mentioned = [handle for post in new for handle in post.live]
        self.notified += mentioned
        return mentioned

    def notice(self, owner="arm"):
        return next(notice for notice in self.plan.notices if notice.owner == owner)

    def decision(self, owner="arm"):
        return self.notice(owner).decisions[Destination.GITHUB]
