"""A random month of CI whose truth is known, and an oracle for what the owners must have heard.

The oracle sees only what was red, for how long, and who was pinged. It reads no plan or ledger.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, pairwise
from random import Random

from router.model.history import DAY, HOUR
from tests.simulation.repository import EXIT, LINT, LOST, START, TEAMS, Repository, fails

MAIN, RELEASE = "HEAD", "release/1"
UNIT = {team: f"unit-{team}" for team in TEAMS}
# These run only at night, once a week, on the release branch, and on pull requests.
NIGHTLY, WEEKLY, WHEELS, PULLS_ONLY = "models-arm", "devices-xnn", "wheels-qnn", "docs-nxp"
# The mix is an estimate of a large repository, and no measurement.
PULL_MIX = {"clean": 52, "break": 17, "own": 15, "lint": 5, "merged red": 3, "reland": 3}
PULL_MIX |= {"twin": 3, "like a flake": 2}
BREAK_MIX = {"same": 6, "varying": 2, "stops at another": 2, "exit code": 2, "lint": 1}
BREAK_MIX |= {"same words": 2, "return": 2, "constant flake": 1, "rare": 4}
ANY_WAY = ("varying", "stops at another", "exit code", "lint")
FLAKES, FLAKE_RATE, LOST_RATE = 8, 0.03, 0.005


@dataclass(eq=False)
class Fault:
    kind: str
    team: str
    job: str
    test: str = ""
    branch: str = MAIN
    start: int = 0
    end: float = float("inf")
    # When each run of its branch showed it.
    reds: list = field(default_factory=list)

    def finding(self, dice, commits):
        if not self.test:
            return LINT if self.kind == "lint" else EXIT
        test = self.test + (f"_{commits % 5}" if self.kind == "stops at another" else "")
        return fails(
            test, f"OSError: {dice.random()}" if self.kind == "varying" else "Error: differs"
        )

    def is_named_in(self, ping):
        return ping.owner == self.team and any(
            (f.test or "").startswith(self.test) if self.test else f.job == self.job
            for f in ping.failures
        )


class Month:
    def __init__(
        self, seed, days=30, pulls_a_day=6, *, handed=False, breaks=BREAK_MIX, pulls=PULL_MIX
    ):
        """With `handed`, the release branch's results come from another CI system."""
        self._handed, self._break_mix, self._pull_mix = handed, breaks, pulls
        self.dice, self.repository, self._names = Random(seed), Repository(), count(1000)
        self.flakes = [self._fault("flake", TEAMS[n % len(TEAMS)]) for n in range(FLAKES)]
        self.breaks, self.own_mistakes = [], []
        # What each pull request broke outside its author's reach, and who must hear what by when.
        self.caused, self.owed = {}, []
        # By test: the time and the author of each failure on a pull request.
        self.met = defaultdict(list)
        self._commit()
        for day in range(days):
            self._day(day, pulls_a_day)
        self.repository.wait(days=2)

    # What happens

    def _fault(self, kind, team=None, job=None, **fields):
        team = team or self.dice.choice(TEAMS)
        test = f"{team}/test_ops.py::test_{next(self._names)}"
        return Fault(kind, team, job or UNIT[team], test, **fields)

    def _choose(self, mix):
        return self.dice.choices(list(mix), list(mix.values()))[0]

    def _active(self, branch=MAIN):
        now = self.repository.now
        return [fault for fault in self.breaks if fault.branch == branch and now < fault.end]

    def _day(self, day, pulls):
        dice, repository = self.dice, self.repository
        is_weekend = day % 7 > 4
        events = [self._pull] * pulls + [self._commit] * 3 + [self._break] * (dice.random() < 0.6)
        for event in dice.sample(events, 1 if is_weekend else len(events)):
            repository.wait(hours=dice.uniform(0.1, 1.2))
            event()
        repository.wait(hours=max(START + (day + 1) * DAY - repository.now, 0) / HOUR)
        self._run([NIGHTLY, *[WEEKLY] * (day % 7 == 0)])
        if day % 3 == 0:
            repository.commit(branch=RELEASE, quiet=True)
            self._run([WHEELS], RELEASE)

    def _break(self):
        kind, now = self._choose(self._break_mix), self.repository.now
        same = [fault for fault in self.breaks if fault.kind == "same"]
        fault = self._fault(kind)
        if kind in ("exit code", "lint"):
            fault = (
                Fault(kind, "infra", "lint")
                if kind == "lint"
                else Fault(kind, fault.team, fault.job)
            )
        elif kind == "rare":
            job = self.dice.choice([NIGHTLY, WEEKLY, WHEELS])
            fault = self._fault(kind, job[-3:], job, branch=RELEASE if job == WHEELS else MAIN)
        elif kind == "same words" and same and now < same[-1].end:
            fault = self._fault(kind, same[-1].team)
        elif kind == "return" and same and same[-1].end + DAY < now:
            fault.team, fault.job, fault.test = same[-1].team, same[-1].job, same[-1].test
            same[-1].kind = "returned"
        elif kind == "constant flake":
            flake = self.dice.choice(self.flakes)
            fault.team, fault.job, fault.test = flake.team, flake.job, flake.test
        else:
            fault.kind = kind if kind in ("varying", "stops at another") else "same"
        # A second way of being red hides the first, and a job that keeps coming back is flapping.
        calm = DAY * (8 if fault.kind in ANY_WAY else 1)
        busy = [f for f in self.breaks if f.job == fault.job and now < f.end + calm]
        if fault.kind == "same words" or not busy:
            fault.start = now
            fault.end = now + self.dice.uniform(0.3, 9 if kind == "rare" else 3) * DAY
            self.breaks.append(fault)
            self._commit()

    def _commit(self, **options):
        self.repository.commit(quiet=True, **options)
        self._run([*UNIT.values(), "lint"])

    def _run(self, jobs, branch=MAIN):
        shown = self._shown(jobs, self._active(branch))
        self.repository.run(
            self._findings(shown), branch=branch, handed=self._handed and branch != MAIN
        )
        for fault in self._active(branch):
            if fault in shown.get(fault.job, ()):
                fault.reds.append(self.repository.now)

    def _shown(self, jobs, faults):
        shown = {job: [fault for fault in faults if fault.job == job] for job in jobs}
        for job, hits in shown.items():
            if any(not fault.test for fault in hits):
                shown[job] = [fault for fault in hits if not fault.test][:1]
                continue
            tests = {fault.test for fault in hits}
            flakes = (f for f in self.flakes if f.job == job and f.test not in tests)
            hits += [flake for flake in flakes if self.dice.random() < FLAKE_RATE]
        return shown

    def _findings(self, shown):
        return {
            job: [
                fault.finding(self.dice, len(self.repository.lines[MAIN].changes)) for fault in hits
            ]
            or [LOST] * (self.dice.random() < LOST_RATE)
            for job, hits in shown.items()
        }

    def _pull(self):
        dice, repository, kind = self.dice, self.repository, self._choose(self._pull_mix)
        fault, files = self._fault(kind), [f"core/{next(self._names)}.py"]
        if kind == "lint":
            fault = Fault(kind, "", "lint")
        elif kind == "own":
            files = [f"{fault.team}/{next(self._names)}.py"]
            self.own_mistakes.append(fault)
        elif kind == "merged red":
            fault = self._fault(kind, "nxp", PULLS_ONLY)
            files = [f"nxp/{next(self._names)}.py"]
        elif kind == "reland":
            # It landed once, with one red run, and was reverted.
            fault.start = repository.now
            self.breaks.append(fault)
            self._commit(files=files)
            fault.end = repository.now
            self._commit(files=files)
        elif kind == "twin" and self.own_mistakes:
            fault = self.own_mistakes.pop()
        elif kind == "like a flake":
            flake = dice.choice(self.flakes)
            fault = Fault(kind, flake.team, flake.job, flake.test)
        pull = repository.open(None, files=files)
        is_blocked = any(f.job == fault.job and f.kind != "same" for f in self._active())
        red = (
            0
            if kind == "clean" or is_blocked
            else 2
            if kind == "like a flake"
            else dice.choice([1, 2])
        )
        if red and kind in ("break", "reland", "twin", "like a flake"):
            self.caused[pull.number] = fault
        for push in range(red):
            self._push(pull, [fault])
            others = {who for at, who in self.met[fault.test] if at > repository.now - 7 * DAY}
            # A flake's excuse lasts for one failure, or for as long as two other authors meet it.
            is_excused = kind == "like a flake" and (not push or len(others - {pull.author}) > 1)
            if pull.number in self.caused and not is_excused:
                self.owed.append((fault, pull.number, repository.now))
        if red and kind == "merged red":
            fault.start, fault.end = repository.now, repository.now + dice.uniform(0.2, 1) * DAY
            self.breaks.append(fault)
            repository.merge(pull)
            self.owed.append((fault, None, repository.now))
        else:
            self._push(pull, [])

    def _push(self, pull, own):
        repository = self.repository
        shown = self._shown([*UNIT.values(), "lint", PULLS_ONLY], [*self._active(), *own])
        repository.push(pull, self._findings(shown), rebase=True)
        for fault in (fault for hits in shown.values() for fault in hits):
            self.met[fault.test].append((repository.now, pull.author))
        # Someone runs a job again that only a flake has failed, more often than not.
        flaky = [job for job, hits in shown.items() if hits and set(hits) <= set(self.flakes)]
        if flaky and self.dice.random() < 0.7:
            repository.rerun(pull, self._findings(self._shown(flaky, [])))

    # What it was worth

    def _deadline(self, fault):
        """When the contract wants a break heard, going by its job's red runs alone."""
        is_same_way = fault.kind not in ANY_WAY
        runs = 4 if fault.kind == "constant flake" else 2 if is_same_way else 3
        times = fault.reds[runs - 1 : runs]
        results = self.repository.lines[fault.branch].jobs.get(fault.job, ())
        for red in fault.reds if runs == 2 else ():
            if not any(red < result.ended_at <= red + 4 * HOUR for result in results):
                # Events take a minute each, in which no wake-up is served.
                times.append(red + 4 * HOUR + 600)
        return min(times, default=None)

    @property
    def obligations(self):
        """Each fault that must be heard, the pull request that caused it if any, and by when."""
        return [(f, None, at) for f in self.breaks if (at := self._deadline(f))] + self.owed

    @property
    def lost(self):
        pings, lost = self.repository.pings, []
        for fault, number, by in self.obligations:
            heard = (p for p in pings if fault.start <= p.at <= by and p.place != "list")
            # A pull request pings once for a cause, and all tests there fail in the same words.
            if not any(
                (p.number, p.owner) == (number, fault.team)
                or (p.place == "issue" and fault.is_named_in(p))
                for p in heard
            ):
                lost.append(f"{fault.kind} in {fault.job}, by day {(by - START) / DAY:.1f}")
        return lost

    @property
    def repeated(self):
        pings = self.repository.pings
        times = Counter(
            (p.owner, p.number, f.cause)
            for p in pings
            if p.place == "pull"
            for f in {f.cause: f for f in p.failures}.values()
        )
        found = [
            f"{owner} on pull request {number}" for (owner, number, _), n in times.items() if n > 1
        ]
        for fault in self.breaks:
            during = (p for p in pings if p.place == "issue" and fault.start <= p.at < fault.end)
            if sum(map(fault.is_named_in, during)) > 1 and fault.kind != "stops at another":
                found.append(f"{fault.kind} in {fault.job}")
        for team in TEAMS:
            lists = (ping.at for ping in pings if (ping.place, ping.owner) == ("list", team))
            found += [f"{team}'s list" for a, b in pairwise(lists) if b - a < 7 * DAY]
        return found

    @property
    def pings(self):
        """How many were deserved, and what the others were for."""
        counts, told = Counter(), set()
        for ping in self.repository.pings:
            faults = {
                "pull": [fault for number, fault in self.caused.items() if number == ping.number],
                "issue": [
                    fault for fault in self.breaks if fault.start <= ping.at < fault.end + DAY
                ],
                "list": self.flakes,
            }[ping.place]
            new = {(f, ping.place) for f in faults if f.is_named_in(ping)} - told
            told |= new
            is_flake = any(flake.is_named_in(ping) for flake in self.flakes)
            counts[
                "deserved" if new else f"{'a flake' if is_flake else 'other'} ({ping.place})"
            ] += 1
        return counts
