"""Plays CI's part and GitHub's, and hands the planners what the sources would have read."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from itertools import count

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.accounts import Destination
from router.model.failure import Finding, Kind, Place, Verdict
from router.model.github import Commit, CommitDetail, Issue, JobStep, Label, User
from router.model.history import HOUR, History, PullFacts
from router.model.identity import key_of
from router.model.ledger import Ledger
from router.model.marker import read_marker, write_marker
from router.model.targets import DEFAULT_BRANCH
from router.plan.branch import plan_branch, room_today
from router.plan.culprits import with_suspects
from router.plan.decide import decide
from router.plan.follow_ups import awaits_list, branches_to_tell
from router.plan.notices import Subject
from router.plan.situation import BranchState, Merge, Situation
from router.rules import load_rules
from router.triage.baseline import Baseline, Baselines, TrunkResult
from router.triage.branches import WatchedBranch, news_of, to_store, with_news
from router.triage.flakes import with_flakes
from router.triage.incidents import OpenIssues
from router.triage.jobs import JobResult, JobState, RunInfo
from router.triage.known import FlakyRules, KnownIssues
from router.triage.sightings import file_hashes, lasting_on_pulls, with_passed, with_pulls
from router.triage.suspects import RangeCommit
from router.triage.verdicts import Triage
from router.triage.witnesses import Witnesses

TEAMS = ("arm", "xnn", "qnn", "nxp", "mps")
RULES = "fallback: infra\ninfra: infra\nteams:\n  infra: {cc: [infra-1]}\n" + "".join(
    f"  {team}: {{paths: [{team}], jobs: [{team}], cc: [{team}-1]}}\n" for team in TEAMS
)
START = 1_800_000_000


def fails(test="arm/test_a.py::test_a", error="AssertionError: differs"):
    path, (error_type, _, message) = test.partition("::")[0], error.partition(": ")
    name = test.partition("::")[2] if path.endswith(".go") else test
    return Finding(
        kind=Kind.TEST,
        test=name,
        place=Place(path),
        cause=error,
        error_type=error_type,
        message=message,
    )


EXIT = Finding(kind=Kind.ERROR, cause="exit", message="exit code 1", generic=True)
LOST = Finding(kind=Kind.INFRA, cause="lost", message="The runner was shut down")
LINT = Finding(kind=Kind.LINT, cause="lint", message="unused import", place=Place("core/a.py"))
COLLECTION = replace(fails("xnn/test_b.py::", "ImportError: no"), test="xnn/test_b.py")


@dataclass(frozen=True)
class Ping:
    owner: str
    # "pull", "issue" or "list".
    place: str
    number: int
    at: int
    failures: tuple


@dataclass
class Change:
    sha: str
    author: str
    files: tuple
    pull: int | None = None


@dataclass(eq=False)
class Pull:
    number: int
    author: str
    files: tuple
    branch: str
    base: int
    fork: bool = False
    draft: bool = False
    head: str = ""
    merge: Merge | None = None
    results: list = field(default_factory=list)
    ledger: Ledger = Ledger()  # noqa: RUF009
    plan: object = None

    @property
    def verdicts(self):
        return {failure.verdict for failure in self.plan.failures}


@dataclass
class Line:
    """A branch: its commits and each job's results, oldest first."""

    changes: list
    jobs: dict = field(default_factory=dict)
    unread: dict = field(default_factory=dict)
    unfinished: set = field(default_factory=set)
    plan: object = None


@cache
def _ownership(text):
    return Ownership(load_rules(text.encode(), "owners.yaml"), None, None)


class Repository:
    """Jobs are given as a mapping from their names to what fails in them."""

    def __init__(self, rules=""):
        self.ownership = _ownership(f"{rules}\n{RULES}")
        self.rules, self.now, self._ids = self.ownership.rules, START, count(1)
        self.lines = {DEFAULT_BRANCH: Line([Change("first", "founder", ())])}
        self.pulls, self.issues, self.pings, self.marks = {}, {}, [], []
        self.history, self._changed, self._passes = History(), {}, {}

    # What happens

    def commit(self, jobs=None, *, branch=DEFAULT_BRANCH, author=None, files=None, **options):
        number, line = next(self._ids), self._line(branch)
        files = tuple(files or [f"core/commit{number}.py"])
        pull = options.pop("pull", None)
        line.changes.append(Change(f"c{number}", author or f"committer-{number}", files, pull))
        self.run(jobs or {}, branch=branch, **options)
        return line.changes[-1].sha

    def run(self, jobs, *, branch=DEFAULT_BRANCH, sha=None, handed=False, run=None, quiet=False):
        """`handed` results come from another CI system. A `quiet` run brings no event."""
        line, self.now = self._line(branch), self.now + 60
        run = 0 if handed else run or next(self._ids)
        for result in self._results(jobs, sha or line.changes[-1].sha, run):
            line.jobs.setdefault(result.name, []).append(result)
            line.unread.setdefault(result.name, []).append(result)
        if not quiet:
            self.reconcile_branch(branch)
        return run

    def open(self, jobs, *, author=None, files=None, branch=DEFAULT_BRANCH, **options):
        """By default it shares neither author nor file with any other change."""
        number, base = next(self._ids), len(self._line(branch).changes)
        files = tuple(files or [f"core/pull{number}.py"])
        pull = Pull(number, author or f"dev-{number}", files, branch, base, **options)
        self.pulls[number] = pull
        return self.push(pull, jobs) if jobs is not None else pull

    def push(self, pull, jobs, *, rebase=False, quiet=False):
        pull.base = len(self.lines[pull.branch].changes) if rebase else pull.base
        self.now, pull.head = self.now + 60, f"h{next(self._ids)}"
        pull.results = self._results(jobs, pull.head, next(self._ids), pull)
        return pull if quiet else self.reconcile_pull(pull)

    def rerun(self, pull, jobs):
        self.now += 60
        again = {r.name: r for r in self._results(jobs, pull.head, pull.results[0].run.id, pull)}
        for index, before in enumerate(pull.results):
            if result := again.get(before.name):
                recovered = tuple(replace(f, verdict=Verdict.FLAKY) for f in before.failures)
                pull.results[index] = replace(
                    result,
                    reran=True,
                    repeated=frozenset(map(key_of, before.failures if result.failed else ())),
                    failures=result.failures or recovered,
                )
        return self.reconcile_pull(pull)

    def merge(self, pull, jobs=None, *, still_running=False):
        options = {"author": pull.author, "files": pull.files, "pull": pull.number}
        sha = self.commit(jobs, branch=pull.branch, quiet=True, **options)
        pull.merge = Merge(sha, self.now)
        self.lines[pull.branch].unfinished = {(1, sha)} if still_running else set()
        self.reconcile_pull(pull)
        self.reconcile_branch(pull.branch)
        return sha

    def wait(self, *, hours=0, days=0):
        """Nothing is reconciled but at the times that the plans have asked for."""
        end = self.now + int((hours + 24 * days) * HOUR)
        while due := sorted((at, name) for name, at in self._wake_times() if at and at <= end):
            self.now = max(self.now, due[0][0])
            if (name := due[0][1]) in self.lines:
                self.reconcile_branch(name)
            else:
                self.reconcile_pull(self.pulls[int(name)])
        self.now = end

    def close(self, number, reason="completed"):
        issue, ledger = self.issues[number]
        closed = replace(issue, state="closed", state_reason=reason, closed_at=self._time())
        self.issues[number] = closed, ledger

    def mark(self, title, label):
        self.marks.append(Issue(number=next(self._ids), title=title, labels=(Label(name=label),)))

    # What came of it

    @property
    def heard(self):
        """Each ping as "owner place"."""
        return [f"{ping.owner} {ping.place}" for ping in self.pings]

    @property
    def incidents(self):
        return [ledger.incident for _, ledger in self.issues.values()]

    @property
    def states(self):
        """Of each issue: open, flapping, resolved, stopped, or closed by a person."""

        def state(issue, incident):
            if issue.state == "open":
                return "flapping" if incident.flapping else "open"
            return "stopped" if incident.stopped else "resolved" if incident.resolved else "closed"

        return [state(issue, ledger.incident) for issue, ledger in self.issues.values()]

    # The two reconciles

    def reconcile_branch(self, name=DEFAULT_BRANCH):
        line, branch, now = self._line(name), self._branch(name), self.now
        judge = Triage(rules=self.rules, known=self._known(), now=now).judged
        history, news = self._history(), {}
        merged = {sighting.job for sighting in history.sightings if sighting.merged}
        for job, results in line.jobs.items():
            # As a source does: what is new, with the result before it, or else the newest red one.
            unread = line.unread.pop(job, [])
            earlier = results[: len(results) - len(unread)][-1:]
            wanted = [
                r for r in earlier if r.run and (unread or r.failed or job in merged)
            ] + unread
            if wanted and (job in merged or not wanted[0].run or any(r.failed for r in wanted)):
                found = news_of([[judge(result)] for result in wanted], name, now)
                news[job] = replace(found, workflow=1 if wanted[0].run else 0)
        history = self._with_passes(history, lasting_on_pulls(history, name))
        history = with_news(history, branch, news, self.ownership, now)
        state = BranchState(
            branch=branch,
            history=history,
            issues=list(self.issues.values()),
            unfinished=line.unfinished,
            rules=self.rules,
            now=now,
        )
        line.plan = plan_branch(state) if self.rules.incidents else None
        for each in line.plan.issues if line.plan else ():
            self._write_issue(each, state)
        if line.plan:
            history = to_store(history, name, now).with_log(name, wake_at=line.plan.wake_at)
            marker = write_marker(Ledger(history=history))
            self.history, self._changed = read_marker(marker, "CI health").history, {}
        if line.plan and name != DEFAULT_BRANCH and awaits_list(line.plan.problems, name, now):
            self.reconcile_branch()

    def reconcile_pull(self, pull):
        issues = [pair for pair in self.issues.values() if pair[0].state == "open"]
        changes = self.lines[pull.branch].changes
        own = frozenset(c.sha for c in changes if pull.merge and c.pull == pull.number)
        facts = PullFacts(
            author=pull.author,
            files=file_hashes(pull.files),
            fork=pull.fork,
            stack=pull.number,
            branch=pull.branch,
            closed=bool(pull.merge),
        )
        history = with_flakes(self._history(), self.rules, self.now)
        triage = Triage(
            rules=self.rules,
            known=self._known(),
            now=self.now,
            pull=pull.number,
            changed=pull.files,
            baselines=Baselines(
                {r.name: self._baseline(pull, r) for r in pull.results if r.failed}
            ),
            issues=OpenIssues(issues, pull.number, own, pull.branch),
            witnesses=Witnesses(history, facts, self.now, own),
            earlier=pull.ledger.sightings,
            can_file=self.rules.incidents and room_today(issues, self.now) > 0,
        )
        doubtful, rows = triage.doubts(pull.results)
        history = self._with_passes(history, doubtful)
        onsets = {sha: self._onset(row) for sha, row in rows.items()}
        triage.witnesses = Witnesses(history, facts, self.now, own, onsets)
        subject = Subject(
            repo="acme/widgets",
            number=pull.number,
            commit=pull.head,
            author=pull.author,
            draft=pull.draft,
            closed=bool(pull.merge),
        )
        situation = Situation(
            subject=subject,
            rules=self.rules,
            now=self.now,
            ledger=pull.ledger,
            changed=pull.files,
            facts=facts,
            merge=pull.merge,
            history=history,
        )
        pull.plan = decide(list(map(triage.judged, pull.results)), situation)
        pull.ledger = self._deliver(pull.plan, "pull", pull.number)
        self._changed[pull.number] = pull
        for name in branches_to_tell(pull.ledger, situation, self.history, issues):
            self.reconcile_branch(name)
        return pull

    def _write_issue(self, each, state):
        issue = each.issue or Issue(number=next(self._ids), created_at=self._time())
        incident = each.incident
        if each.is_renewed and incident.kind == "trunk":
            age, commits = state.branch.age, state.branch.commits
            first = age.get(incident.first_red, len(age))
            is_merge = all(problem.newest.merged for problem in each.problems)
            commits = commits[first : first + 1 if is_merge else age.get(incident.last_green, 0)]
            changes = [RangeCommit(commit.sha, commit.title, ()) for commit in commits]
            arguments = each.problems, commits, changes, state.history, self.rules
            incident = with_suspects(incident, *arguments)
        subject = Subject(repo="", number=issue.number, is_incident=True, closed=incident.resolved)
        ledger = replace(each.ledger, incident=incident)
        situation = Situation(subject=subject, rules=self.rules, now=self.now, ledger=ledger)
        place = "list" if incident.kind == "flaky" else "issue"
        ledger = self._deliver(decide(each.results, situation), place, issue.number)
        self.issues[issue.number] = replace(issue, state="open", updated_at=self._time()), ledger
        if incident.resolved:
            self.close(issue.number)

    def _deliver(self, plan, place, number):
        ledger = plan.ledger
        for notice in plan.notices:
            if ping := notice.ping(Destination.GITHUB):
                named = tuple(f for f in notice.owed if ledger.topic(f) in ping.topics)
                self.pings += [Ping(notice.owner, place, number, self.now, named)] * bool(named)
                ledger = ledger.with_ping(notice.owner, Destination.GITHUB, ping)
        return ledger

    # What the sources would read

    def _results(self, jobs, sha, run, pull=None):
        results = []
        for job, findings in jobs.items():
            result = JobResult(
                name=job,
                commit=sha,
                state=JobState.FAILED if findings else JobState.PASSED,
                failures=tuple(self.ownership.attribute(found, job) for found in findings),
                run=RunInfo(id=run, workflow=1, workflow_name="ci") if run else None,
                job_id=next(self._ids) if run else 0,
                step=JobStep(name="Run" if findings and run else ""),
                ended_at=self.now,
            )
            results.append(result)
            if not findings:
                self._passes.setdefault(job, []).append((run, self.now, bool(pull)))
        return results

    def _baseline(self, pull, result):
        line = self.lines[pull.branch]
        place = {change.sha: index for index, change in enumerate(line.changes)}
        own = place[pull.merge.commit] if pull.merge else len(place)
        runs = [r for r in line.jobs.get(result.name, ()) if place[r.commit] < own]
        base = [r for r in runs if pull.base - 16 <= place[r.commit] < pull.base][-1:]
        red = [r for r in runs if place[r.commit] >= pull.base and r.failed][-1:]
        before = (r for r in runs if r.run and r.run.id < result.run.id)
        passed = [r for r in before if not r.failed][-1:]
        found = [
            TrunkResult("on trunk", [r], place[r.commit] == pull.base - 1)
            for r in (*base, *red, *passed)
        ]
        return Baseline(found[0] if base else None, found[len(base) :])

    def _with_passes(self, history, sightings):
        def has_passed(s):
            passes = self._passes.get(s.job, ())
            return any(
                is_pull and at > s.at if s.merged else run > s.run for run, at, is_pull in passes
            )

        return with_passed(history, [s for s in sightings if s.run and has_passed(s)])

    def _onset(self, row):
        changes = self.lines[row.branch].changes
        shas = [change.sha for change in changes]
        last = shas.index(row.first_red)
        first = shas.index(row.last_green) + 1 if row.last_green else last
        return [
            PullFacts(author=c.author, files=file_hashes(c.files))
            for c in changes[first : last + 1]
        ]

    def _history(self):
        pulls = [(n, p.ledger.pull, p.ledger.sightings) for n, p in self._changed.items()]
        return with_pulls(self.history, [each for each in pulls if each[1]], self.now)

    def _line(self, name):
        return self.lines.setdefault(name, Line(list(self.lines[DEFAULT_BRANCH].changes)))

    def _branch(self, name):
        commits = [_commit(c.sha, c.author, c.pull) for c in self.lines[name].changes[:-101:-1]]
        return WatchedBranch(name, name, commits)

    def _known(self):
        return KnownIssues(self.marks, FlakyRules()) if self.marks else _NOTHING_KNOWN

    def _wake_times(self):
        yield from ((name, log.wake_at) for name, log in self.history.branches.items())
        yield from ((str(number), pull.ledger.wake_at) for number, pull in self.pulls.items())

    def _time(self):
        return datetime.fromtimestamp(self.now, UTC)


_NOTHING_KNOWN = KnownIssues((), FlakyRules())


@cache
def _commit(sha, author, pull):
    detail = CommitDetail(message=f"A change (#{pull})" if pull else "A change")
    return Commit(sha=sha, commit=detail, author=User(login=author))
