"""The "pinging once" rules: whether one owner hears something now, at each destination."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from router.attribute import merge
from router.model.accounts import CHATS, MAX_CAUSES, MAX_PINGS, Delivered, Destination, Ping
from router.model.failure import Failure
from router.plan.assignments import Assignment, handles_of, is_bot
from router.plan.conversation import Conversation
from router.plan.notices import Decision, Notice, Subject
from router.plan.reasons import Reason
from router.plan.situation import Situation

# The evidence for these is in owners.yaml.
_BY_THE_RULES = (Reason.NOBODY, Reason.NO_CHANNEL, Reason.NO_OWNER)
# These are facts of the process that runs, which no page shows.
_LOCAL = (Reason.DRY_RUN, Reason.UNDELIVERED, Reason.CHAT_OFF)


@dataclass
class PingRules:
    """Applies the rules to one pull request or issue."""

    situation: Situation
    said: Conversation

    @cached_property
    def _chats(self) -> list[Destination]:
        teams = self.situation.rules.teams.values()
        return [where for where in CHATS if any(where in team.chats for team in teams)]

    def notices(self, assignments: Sequence[Assignment]) -> list[Notice]:
        """One for each owner that has a failure here, has heard before, or is asked for."""
        theirs: dict[str, list[Assignment]] = defaultdict(list)
        for assignment in assignments:
            if assignment.owner is not None:
                theirs[assignment.owner].append(assignment)
        incident = self.situation.ledger.incident
        culprit = incident.culprit_handle if incident else None
        names = {*theirs, *self.situation.ledger.accounts, *self.said.requests}
        names.update(filter(None, [culprit]))
        ordered = sorted(names, key=lambda name: (name.startswith("@"), name.lower()))
        return [
            self._culprit(owner)
            if owner == culprit and owner not in theirs
            else self._notice(owner, theirs[owner])
            for owner in ordered
        ]

    def wake_at(self, notices: Sequence[Notice]) -> int | None:
        """The next moment at which time alone changes a decision."""
        subject, moments = self.situation.subject, []
        for notice in notices:
            if not notice.owed or subject.closed or subject.draft:
                continue
            if notice.muted:
                moments.append(self.said.mutes[notice.owner])
                continue
            for destination, decision in notice.decisions.items():
                told = self.situation.ledger.account(notice.owner).at(destination)
                after = told.plus(decision.ping) if decision.ping else told
                moments.append(self._reminder_at(notice.owner, after))
        return min((at for at in moments if at and at > self.situation.now), default=None)

    def _notice(self, owner: str, assignments: Sequence[Assignment]) -> Notice:
        situation = self.situation
        by_excuse: dict[Reason | None, list[Failure]] = defaultdict(list)
        for assignment in assignments:
            by_excuse[assignment.excuse].append(assignment.failure)
        owed = tuple(merge(by_excuse.pop(None, [])))
        spared = tuple((why, f) for why, found in by_excuse.items() if why for f in merge(found))
        faults = [f for why, f in spared if why == Reason.INFRA and owner == situation.rules.infra]
        first = next((each for each in assignments if each.excuse), None)
        idle = (
            Decision(first.excuse, url=first.url)
            if first and first.excuse
            else Decision(Reason.FIXED)
        )

        team = situation.rules.teams.get(owner)
        github = self._decide(owner, Destination.GITHUB, owed, (), idle)
        cc = mentionable(handles_of(owner, situation.rules), situation)
        escalation = team.escalate if team and github.reason == Reason.ESCALATED else None
        escalate_to = mentionable(escalation.cc, situation) if escalation else ()
        if github.ping and not (cc or escalate_to):
            github = Decision(Reason.NOBODY)
        chats = {
            where: self._decide_chat(owner, where, owed, faults, idle) for where in self._chats
        }
        decisions = {
            where: with_evidence(decision, situation.subject, situation.rules_url)
            for where, decision in {Destination.GITHUB: github, **chats}.items()
        }
        account = situation.ledger.account(owner)
        told = [
            account.at(where).plus(decision.ping) if decision.ping else account.at(where)
            for where, decision in decisions.items()
        ]
        return Notice(
            owner=owner,
            owed=owed,
            spared=spared,
            faults=tuple(faults),
            cc=cc,
            escalate_to=escalate_to,
            decisions=decisions,
            ack=self.said.answer(owner, told),
            muted=self.said.is_muted(owner, situation.now),
            earlier_answer=self._earlier_answer(owner, assignments),
        )

    def _culprit(self, handle: str) -> Notice:
        """They are mentioned once, on GitHub, and never reminded."""
        situation, occasion = self.situation, f"culprit-{self._episode}"
        cc = mentionable([handle], situation)
        decision = Decision(Reason.LIKELY_CULPRIT, Ping(occasions=(occasion,), at=situation.now))
        if occasion in situation.ledger.account(handle).github.occasions:
            decision = Decision(Reason.ALREADY_TOLD)
        elif situation.subject.closed or not cc:
            decision = Decision(Reason.CLOSED if cc else Reason.NOBODY)
        decisions = {Destination.GITHUB: decision}
        return Notice(owner=handle, cc=cc, decisions=decisions, is_culprit=True)

    def _earlier_answer(self, owner: str, theirs: Sequence[Assignment]) -> tuple[int, str] | None:
        causes = {each.failure.cause for each in theirs if not each.failure.generic}
        for number, facts in sorted(self.situation.history.pulls.items(), reverse=True):
            answer = facts.answers.get(owner)
            if answer and number != self.situation.subject.number and causes & {*answer.causes}:
                return number, answer.url
        return None

    def _decide_chat(
        self,
        owner: str,
        where: Destination,
        owed: Sequence[Failure],
        faults: Sequence[Failure],
        idle: Decision,
    ) -> Decision:
        situation, ledger = self.situation, self.situation.ledger
        if situation.rules.chat(owner, where) is None:
            return Decision(Reason.NO_CHANNEL)
        if where in situation.chats_off:
            return Decision(Reason.CHAT_OFF)
        if (owner, where) in situation.unsettled:
            return Decision(Reason.UNSETTLED)
        if faults:
            heard_here = ledger.topic(faults[0]) in ledger.account(owner).at(where).topics
            if not heard_here and (earlier := told_today(situation, where, faults)):
                faults, idle = (), earlier
        return self._decide(owner, where, owed, faults, idle)

    def _decide(
        self,
        owner: str,
        destination: Destination,
        owed: Sequence[Failure],
        faults: Sequence[Failure],
        idle: Decision,
    ) -> Decision:
        """`idle` is the answer where they have nothing to hear of."""
        situation = self.situation
        told = situation.ledger.account(owner).at(destination)
        topics = list(dict.fromkeys(map(situation.ledger.topic, [*owed, *faults])))
        requests = [r for r in self.said.requests.get(owner, ()) if r not in told.occasions]
        if not topics and not requests:
            return idle
        if barred := self._barred(owner, bool(requests)):
            url = self.said.mute_urls.get(owner) if barred is Reason.MUTED else None
            return Decision(barred, url=url)

        stacked = told_in_stack(situation, owner, destination)
        unheard = [topic for topic in topics if topic not in told.topics]
        fresh = [topic for topic in unheard if topic not in stacked]
        # Each break of trunk is news, however often it has broken before.
        limit = None if situation.subject.is_incident else limit_reached(told)

        def ping(topics: Sequence[str], occasions: Sequence[str]) -> Ping:
            kept, after = tuple(topics[:MAX_CAUSES]), self.said.last_comment
            return Ping(topics=kept, occasions=tuple(occasions), at=situation.now, after=after)

        if fresh and not limit:
            return Decision(Reason.NEW_CAUSE, ping(fresh, requests))
        if requests:
            return Decision(Reason.REQUESTED, ping((), requests))
        if owed and (due := self._reminder_at(owner, told)) and due <= situation.now:
            return Decision(Reason.ESCALATED, ping((), [self._reminder]))
        if fresh and limit:
            return Decision(limit)
        if unheard:
            page = f"{situation.repository_url}/pull/{stacked[unheard[0]]}"
            return Decision(Reason.TOLD_IN_STACK, url=page)
        return Decision(Reason.ALREADY_TOLD)

    def _barred(self, owner: str, requested: bool) -> Reason | None:
        subject = self.situation.subject
        if subject.closed:
            return Reason.CLOSED
        if subject.superseded:
            return Reason.SUPERSEDED
        if self.said.is_muted(owner, self.situation.now):
            return Reason.MUTED
        return Reason.DRAFT if subject.draft and not requested else None

    @property
    def _reminder(self) -> str:
        return f"escalation-{self._episode}" if self._episode else "escalation"

    @property
    def _episode(self) -> int:
        incident = self.situation.ledger.incident
        return incident.episode if incident else 0

    def _reminder_at(self, owner: str, told: Delivered) -> int | None:
        team = self.situation.rules.teams.get(owner)
        if not (team and team.escalate and told.last_at):
            return None
        if self.said.answer(owner, [told]) or self._reminder in told.occasions:
            return None
        return told.last_at + int(team.escalate.after.total_seconds())


def with_evidence(decision: Decision, subject: Subject, rules_url: str | None) -> Decision:
    """Most silences that bring no link of their own are explained on the pull request or issue."""
    if decision.ping or decision.url or decision.reason in _LOCAL:
        return decision
    page = rules_url if decision.reason in _BY_THE_RULES else subject.url
    return replace(decision, url=page or None)


def mentionable(handles: Sequence[str], situation: Situation) -> tuple[str, ...]:
    author = f"@{situation.subject.author.lower()}"
    return tuple(h for h in handles if h.lower() != author and not is_bot(h, situation))


def told_in_stack(situation: Situation, owner: str, destination: Destination) -> dict[str, int]:
    """The pull request that told each topic, also under a name that the team no longer has."""
    teams, found = situation.rules.teams, {}
    for number, ledger in situation.stack.items():
        former = (name for name in ledger.accounts if name not in teams and name[:1] != "@")
        for account in map(ledger.account, (owner, *former)):
            intent = account.chat(destination).intent
            pending = intent.ping.topics if intent else ()
            found.update(dict.fromkeys((*account.at(destination).topics, *pending), number))
    return found


def told_today(
    situation: Situation, where: Destination, faults: Sequence[Failure]
) -> Decision | None:
    """The decision to stay silent, if the infra team has heard of all these faults within a day."""
    told = situation.told_today.get(where, {})
    if not all(fault.cause in told for fault in faults):
        return None
    number = told[faults[0].cause]
    page = f"{situation.repository_url}/pull/{number}" if number else None
    return Decision(Reason.TOLD_TODAY, url=page)


def limit_reached(told: Delivered) -> Reason | None:
    if len(told.topics) >= MAX_CAUSES:
        return Reason.CAUSE_LIMIT
    return Reason.PING_LIMIT if told.pings >= MAX_PINGS else None
