"""The "pinging once" rules: whether one owner hears something now, at each destination."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import merge
from router.model.accounts import CHATS, MAX_CAUSES, MAX_PINGS, Delivered, Destination, Ping
from router.model.failure import Failure
from router.model.history import DAY
from router.model.ledger import READING, Ledger
from router.model.spans import causes_of
from router.plan.answers import Conversation, ack_of
from router.plan.assignments import Assignment, handles_of, is_bot
from router.plan.notices import Decision, Notice, Subject
from router.plan.reasons import UNDECIDED, Reason
from router.plan.situation import Situation
from router.rules.schema import Escalation

MAX_HEARD_IN_STACK = 200
# The evidence for these is in owners.yaml.
_BY_THE_RULES = (Reason.NOBODY, Reason.NO_CHANNEL, Reason.NO_OWNER)
# These are facts of the process that runs, which no page shows.
_LOCAL = (Reason.DRY_RUN, Reason.UNDELIVERED, Reason.CHAT_OFF)


class _Call(Struct, frozen=True):
    """A ground for a ping other than a new cause. It earns one ping at each destination."""

    reason: Reason
    occasion: str
    failures: Sequence[Failure]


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
        """Decides for each owner that has a failure here, has heard before, or is asked for."""
        theirs: dict[str, list[Assignment]] = defaultdict(list)
        for assignment in assignments:
            if assignment.owner is not None:
                theirs[assignment.owner].append(assignment)
        incident = self.situation.ledger.incident
        culprit = incident.culprit_handle if incident else None
        names = {*theirs, *self.situation.ledger.accounts, *self.said.requests}
        names.update(owner for owner, answers in self.said.answers.items() if owner and answers)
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
        subject, now = self.situation.subject, self.situation.now
        due = () if subject.closed or subject.draft else (n for n in notices if n.owed or n.faults)
        moments = (at for notice in due for at in self._moments(notice))
        return min((at for at in moments if at and at > now), default=None)

    def _moments(self, notice: Notice) -> Iterator[int | None]:
        ledger = self.situation.ledger
        if notice.mute:
            yield notice.mute.until
            return
        yield from (snooze.until for snooze in notice.snoozes)
        audible = [f for f in notice.owed if not self._snoozed(notice.owner, f)]
        for where, decision in notice.decisions.items():
            told = ledger.account(notice.owner).at(where)
            told = told.plus(decision.ping) if decision.ping else told
            yield self._reminder_at(notice.owner, audible, told)
            limit = limit_reached(told, self.situation)
            if limit and any(ledger.topic(failure) not in told.topics for failure in audible):
                yield limit.ends_at

    def _notice(self, owner: str, assignments: Sequence[Assignment]) -> Notice:
        situation, said = self.situation, self.said
        by_excuse: dict[Reason | None, list[Failure]] = defaultdict(list)
        for assignment in assignments:
            by_excuse[assignment.excuse].append(assignment.failure)
        owed = tuple(merge(by_excuse.pop(None, [])))
        spared = tuple((why, f) for why, found in by_excuse.items() if why for f in merge(found))
        faults = [f for why, f in spared if why == Reason.INFRA and owner == situation.rules.infra]
        first = next((each for each in assignments if each.excuse), None)
        idle = (
            Decision(first.excuse, url=first.url, ends_at=first.ends_at)
            if first and first.excuse
            else Decision(Reason.FIXED)
        )

        calls = list(self._calls(owner, owed, spared, faults))
        github = self._decide(owner, Destination.GITHUB, owed, (), calls, idle)
        causes = causes_of(*owed) or said.failing(owner, situation.now)
        cc = mentionable(handles_of(owner, situation.rules), situation)
        # A failure can be handed to the author too.
        cc = (owner,) if owner.startswith("@") and said.received(owner, causes) else cc
        escalation = self._escalation(owner) if github.reason == Reason.ESCALATED else None
        escalate_to = mentionable(escalation.cc, situation) if escalation else ()
        if github.ping and not (cc or escalate_to):
            github = Decision(Reason.NOBODY)
        chats = {
            where: self._decide_chat(owner, where, owed, faults, calls, idle)
            for where in self._chats
        }
        decisions = {
            where: with_evidence(decision, situation.subject, situation.rules_url)
            for where, decision in {Destination.GITHUB: github, **chats}.items()
        }
        snoozes = (said.snooze(owner, cause) for cause in sorted(causes))
        return Notice(
            owner=owner,
            owed=owed,
            spared=spared,
            faults=tuple(faults),
            cc=cc,
            escalate_to=escalate_to,
            decisions=decisions,
            answers=tuple(said.answers[owner]),
            standing=said.standing(owner, causes),
            ack=ack_of(said.answers[owner], causes),
            mute=said.mute(owner, situation.now),
            snoozes=tuple(s for s in snoozes if s and situation.now < s.until),
            snoozed={
                c: why for f in owed if (why := self._snoozed(owner, f)) for c in causes_of(f)
            },
            earlier_answer=self._earlier_answer(owner, assignments),
        )

    def _culprit(self, handle: str) -> Notice:
        """The notice for a culprit's author, who is mentioned once, on GitHub alone."""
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
        calls: Sequence[_Call],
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
        return self._decide(owner, where, owed, faults, calls, idle)

    def _calls(
        self,
        owner: str,
        owed: Sequence[Failure],
        spared: Sequence[tuple[Reason, Failure]],
        faults: Sequence[Failure],
    ) -> Iterator[_Call]:
        """The owner's hand-overs, ends of snoozes and requests. The first words the ping."""
        said = self.said
        # A hand-over waits for a result that is still to come, as a new cause does.
        decided = [*owed, *(f for why, f in spared if why not in UNDECIDED)]
        for handover in said.received(owner, causes_of(*decided)):
            handed = [failure for failure in decided if handover.causes & causes_of(failure)]
            yield _Call(Reason.ASSIGNED, f"assign-{handover.comment}", handed)
        for failure in (*owed, *faults) if said.snoozes else ():
            ended = (said.snooze(owner, cause) for cause in sorted(causes_of(failure)))
            for snooze in () if self._snoozed(owner, failure) else filter(None, ended):
                if snooze.until <= self.situation.now:
                    yield _Call(Reason.SNOOZE_ENDED, snooze.occasion, [failure])
        yield from (_Call(Reason.REQUESTED, each, owed) for each in said.requests.get(owner, ()))

    def _snoozed(self, owner: str, failure: Failure) -> Decision | None:
        """The silence, if a snooze holds the failure back or has had its one ping elsewhere."""
        if not self.said.snoozes:
            return None
        found = [self.said.snooze(owner, cause) for cause in sorted(causes_of(failure))]
        told = self.situation.ledger.account(owner).told.values()
        here = {occasion for each in told for occasion in each.occasions}
        snoozes = [s for s in found if s and s.occasion not in here]
        running = [s for s in snoozes if self.situation.now < s.until]
        if len(running) + sum(s.pinged for s in snoozes if s not in running) < len(found):
            return None
        if first := min(running, key=lambda snooze: snooze.until, default=None):
            return Decision(Reason.SNOOZED, url=first.url, ends_at=first.until)
        return Decision(Reason.TOLD_AFTER_SNOOZE, url=snoozes[0].url)

    def _decide(
        self,
        owner: str,
        destination: Destination,
        owed: Sequence[Failure],
        faults: Sequence[Failure],
        calls: Sequence[_Call],
        idle: Decision,
    ) -> Decision:
        """Whether the owner is pinged at one destination.

        `idle` is the decision for an owner who has nothing to hear of.
        """
        situation, topic = self.situation, self.situation.ledger.topic
        told = situation.ledger.account(owner).at(destination)
        theirs = [*owed, *faults]
        # A runner's fault is told only in chat, and so is the end of its snooze.
        calls = [
            call
            for call in calls
            if call.occasion not in told.occasions
            and (theirs or call.reason is not Reason.SNOOZE_ENDED)
        ]
        if not theirs and not calls:
            return idle
        if barred := self._barred(owner, any(call.reason is Reason.REQUESTED for call in calls)):
            return barred

        audible = [failure for failure in theirs if not self._snoozed(owner, failure)]
        stacked = told_in_stack(situation, owner, destination)
        unheard = [each for each in dict.fromkeys(map(topic, audible)) if each not in told.topics]
        fresh = tuple(each for each in unheard if each not in stacked)
        limit = limit_reached(told, situation)

        def ping(
            reason: Reason, topics: Sequence[str], occasions: Sequence[str], *about: Failure
        ) -> Decision:
            sent = Ping(
                topics=tuple(topics[:MAX_CAUSES]),
                occasions=tuple(dict.fromkeys(occasions)),
                at=situation.now,
                after=self.said.last_comment,
            )
            named = (failure for failure in audible if topic(failure) in sent.topics)
            return Decision(reason, sent, failures=tuple(dict.fromkeys([*about, *named])))

        occasions = [call.occasion for call in calls]
        if fresh and not limit and all(call.reason is Reason.REQUESTED for call in calls):
            return ping(Reason.NEW_CAUSE, fresh, occasions)
        if calls:
            return ping(calls[0].reason, fresh, occasions, *(f for c in calls for f in c.failures))
        waiting = [failure for failure in owed if not self._snoozed(owner, failure)]
        if (due := self._reminder_at(owner, waiting, told)) and due <= situation.now:
            answers = self.said.answers[owner]
            untaken = (failure for failure in waiting if not ack_of(answers, causes_of(failure)))
            return ping(Reason.ESCALATED, (), [self._reminder], *untaken)
        if fresh and limit:
            return limit
        if unheard:
            page = f"{situation.repository_url}/pull/{stacked[unheard[0]]}"
            return Decision(Reason.TOLD_IN_STACK, url=page)
        silences = (self._snoozed(owner, failure) for failure in theirs)
        return next(filter(None, silences), Decision(Reason.ALREADY_TOLD))

    def _barred(self, owner: str, requested: bool) -> Decision | None:
        """The silence that rules out any ping: closed, superseded, muted or a draft."""
        subject = self.situation.subject
        if subject.closed:
            return Decision(Reason.CLOSED)
        if subject.superseded:
            return Decision(Reason.SUPERSEDED)
        if mute := self.said.mute(owner, self.situation.now):
            return Decision(Reason.MUTED, url=mute.url or None, ends_at=mute.until)
        return Decision(Reason.DRAFT) if subject.draft and not requested else None

    @property
    def _reminder(self) -> str:
        return f"escalation-{self._episode}" if self._episode else "escalation"

    @property
    def _episode(self) -> int:
        incident = self.situation.ledger.incident
        return incident.episode if incident else 0

    def _escalation(self, owner: str) -> Escalation | None:
        """The owner's rule for reminders, or else that of the team that handed over."""
        teams = self.situation.rules.teams
        if owner in teams and (own := teams[owner].escalate):
            return own
        givers = (name for (name, _), each in self.said.handovers.items() if each[-1].to == owner)
        taken = next(filter(None, (teams[n].escalate for n in givers if n in teams)), None)
        return replace(taken, cc=()) if taken else None

    def _reminder_at(self, owner: str, owed: Sequence[Failure], told: Delivered) -> int | None:
        escalation = self._escalation(owner)
        if not (escalation and told.last_at) or self._reminder in told.occasions:
            return None
        starts = (self.said.waiting_since(owner, cause) for cause in causes_of(*owed))
        start = min((at for at in starts if at is not None), default=None)
        if start is None:
            return None
        return max(start, told.last_at) + int(escalation.after.total_seconds())


def with_evidence(decision: Decision, subject: Subject, rules_url: str | None) -> Decision:
    """Gives a silence without a link one: to owners.yaml, or to the pull request or issue."""
    if decision.ping or decision.url or decision.reason in _LOCAL:
        return decision
    page = rules_url if decision.reason in _BY_THE_RULES else subject.url
    return replace(decision, url=page or None)


def mentionable(handles: Sequence[str], situation: Situation) -> tuple[str, ...]:
    """The handles, less the pull request's author and bots."""
    author = f"@{situation.subject.author.lower()}"
    return tuple(h for h in handles if h.lower() != author and not is_bot(h, situation))


def told_in_stack(situation: Situation, owner: str, destination: Destination) -> dict[str, int]:
    """For each topic that the owner heard of in the stack, that pull request's number.

    A team that has left owners.yaml counts too, as it may be the owner's former name.
    """

    def is_theirs(name: str) -> bool:
        return name == owner or situation.rules.is_former_team(name)

    found = {
        topic: number
        for name, where, topic, number in situation.ledger.heard_in_stack
        if where == destination and is_theirs(name)
    }
    for number, ledger in situation.stack.items():
        for account in map(ledger.account, filter(is_theirs, ledger.accounts)):
            intent = account.chat(destination).intent
            topics = {*account.at(destination).topics, *(intent.ping.topics if intent else ())}
            if ledger.reading < READING:
                # An earlier release may have read another cause in the same test's failure.
                tests = {entry.test for entry in ledger.seen if entry.cause in topics} - {None}
                topics.update(e.cause for e in situation.ledger.seen if e.test in tests)
            found.update(dict.fromkeys(topics, number))
    return found


def with_stack(ledger: Ledger, notices: Sequence[Notice], situation: Situation) -> Ledger:
    """Records which of the owners' present causes they have heard of elsewhere in the stack."""
    heard = dict.fromkeys(ledger.heard_in_stack)
    for notice in notices if situation.stack else ():
        owed = set(map(ledger.topic, notice.owed))
        for where in notice.decisions:
            told = told_in_stack(situation, notice.owner, where)
            for topic in sorted(owed & told.keys()):
                heard[notice.owner, where.value, topic, told[topic]] = None
    return replace(ledger, heard_in_stack=tuple(heard)[-MAX_HEARD_IN_STACK:])


def told_today(
    situation: Situation, where: Destination, faults: Sequence[Failure]
) -> Decision | None:
    """The decision to stay silent, if the infra team has heard of all these faults within a day."""
    told = situation.told_today.get(where, {})
    if not all(fault.cause in told for fault in faults):
        return None
    number, at = min((told[fault.cause] for fault in faults), key=lambda each: each[1])
    page = f"{situation.repository_url}/pull/{number}" if number else None
    return Decision(Reason.TOLD_TODAY, url=page, ends_at=at + DAY)


def limit_reached(told: Delivered, situation: Situation) -> Decision | None:
    """The silence, if the owner may not be pinged for a new cause now."""
    # Each break of trunk is news, however often it has broken before.
    if situation.subject.is_incident:
        return None
    # Pings without topics are left where a marker grew too large, and could otherwise repeat.
    if len(told.topics) >= MAX_CAUSES or (told.pings and not told.topics):
        return Decision(Reason.CAUSE_LIMIT)
    # After the first three, pings for new causes are at least a day apart.
    ends_at = told.last_at + DAY
    is_limited = told.pings >= MAX_PINGS and situation.now < ends_at
    return Decision(Reason.PING_LIMIT, ends_at=ends_at) if is_limited else None
