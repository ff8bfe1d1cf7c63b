"""Replays people's comments and clicks in order, at every reconcile."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never

from msgspec.structs import replace

from router.model.github import Comment, seconds
from router.model.inert import shorten
from router.model.ledger import Click, Ledger
from router.model.marker import has_marker
from router.model.snoozes import Snooze, newest
from router.model.spans import Span
from router.plan.answers import Act, Answer, Conversation
from router.plan.assignments import answerers_of, is_bot
from router.plan.commands import Command, Mistake, Verb, commands
from router.plan.situation import Situation

# A snooze's note is copied into markers.
MAX_NOTE = 200
_NOTHING_FAILING = "Nothing of yours was failing here when you wrote it."


def read_conversation(
    situation: Situation,
    spans: Sequence[Span],
    involved: Collection[str],
    untold: Mapping[str, int],
) -> Conversation:
    """Replays the comments and clicks, and returns what they amount to.

    `involved` are the owners that have failures to fix here, or have been pinged. `untold` says
    since when each owner has had an unheard failure that is left to the author.
    """
    comments, ledger = situation.comments, situation.ledger
    snoozes = (*situation.history.snoozes, *ledger.snoozes)
    said = Conversation(spans, newest(_under_present_name(s, spans, situation) for s in snoozes))
    reader = _Listener(situation, [*involved], untold, said)
    since = ledger.incident.after if ledger.incident else 0
    clicks = sorted(ledger.clicks, key=lambda click: click.at)
    for comment in comments:
        while clicks and clicks[0].at <= seconds(comment.created_at):
            reader.click(clicks.pop(0))
        is_person = not (has_marker(comment.body) or (comment.user and comment.user.type == "Bot"))
        if comment.id > since and is_person:
            reader.comment(comment)
    for click in clicks:
        reader.click(click)
    said.last_comment = max((comment.id for comment in comments), default=0)
    return said


def _under_present_name(snooze: Snooze, spans: Sequence[Span], situation: Situation) -> Snooze:
    """Gives the snooze of a team that has left owners.yaml to the team that owns its cause now."""
    owner, teams = situation.ledger.renamed.get(snooze.owner, snooze.owner), situation.rules.teams
    if situation.rules.is_former_team(owner):
        heirs = (span.owner for span in spans if span.cause == snooze.cause and span.owner in teams)
        owner = next(heirs, owner)
    return replace(snooze, owner=owner)


def repliers(situation: Situation, ledger: Ledger) -> frozenset[str] | None:
    """The logins whose reply can answer a ping. None if a GitHub team has not been looked up."""
    rules, members = situation.rules, situation.rights.members
    handles = {h.lower() for owner in ledger.accounts for h in answerers_of(owner, rules)}
    if any("/" in handle and handle not in members for handle in handles):
        return None
    return frozenset(login for handle in handles for login in members.get(handle, [handle[1:]]))


@dataclass
class _Listener:
    """Applies each comment and click to a `Conversation`, if its author may give it."""

    situation: Situation
    # Grows by those to whom failures are handed.
    involved: list[str]
    untold: Mapping[str, int]
    said: Conversation

    def click(self, click: Click) -> None:
        self._hear(Answer(act=Act(click.action), owner=click.team, who=click.user, at=click.at))

    def comment(self, comment: Comment) -> None:
        rules, rights, ledger = self.situation.rules, self.situation.rights, self.situation.ledger
        login = comment.author.lower()
        is_author = login == self.situation.subject.author.lower()
        is_writer = login in rights.writers
        theirs = [
            owner
            for owner in dict.fromkeys([*rules.teams, *self.involved])
            if rights.is_listed(login, answerers_of(owner, rules))
        ]
        found = list(commands(comment, rules, ledger.renamed))
        for command in found:
            is_repeat = is_author and self.said.mistakes and isinstance(command, Mistake)
            # Anyone can be an author, so their later mistakes count as a stranger's commands do.
            if not (theirs or is_writer or (is_author and not is_repeat)):
                self.said.refused.append(comment.id)
            elif isinstance(command, Mistake):
                self.said.mistakes.setdefault(comment.id, command)
            elif is_writer or (command.team in theirs if command.speaks_for_team else theirs):
                if complaint := self._obey(command, comment, theirs, is_writer):
                    typed = f"/router {command.verb}"
                    self.said.mistakes.setdefault(comment.id, Mistake(typed, complaint))
                self.said.obeyed.append(comment.id)
            elif is_author and command.verb is Verb.PING and self._author_request(command, comment):
                self.said.obeyed.append(comment.id)
            else:
                self.said.refused.append(comment.id)
        for owner in () if found else theirs:
            # A team's ping never mentions the author, whose comments are thus no reply to it.
            is_pinged = not is_author or owner.lower() == f"@{login}"
            told = ledger.account(owner).told.values()
            if is_pinged and any(each.first_at and comment.id > each.after for each in told):
                self._hear(_answer(Act.REPLY, owner, comment))

    def _obey(
        self, command: Command, comment: Comment, theirs: Sequence[str], is_writer: bool
    ) -> str | None:
        """Carries a command out. Returns a complaint if that is not possible."""
        team = command.team or ""
        match command.verb:
            case Verb.RETRY:
                self.said.retries.append((comment, command.note))
            case Verb.PING:
                self._request(team, str(comment.id))
            case Verb.MUTE:
                self._hear(_answer(Act.MUTE, team, comment, command))
            case Verb.UNMUTE:
                self._end_snoozes(self._hear(_answer(Act.UNMUTE, team, comment, command)))
            case Verb.ACK:
                owners = [team] if team else self._spoken_for(comment, theirs, is_writer)
                asked = [owner for owner in self.said.requests if is_writer or owner in theirs]
                self.said.refused += [] if owners or asked else [comment.id]
                for owner in owners or asked:
                    self._hear(_answer(Act.ACK, owner, comment, command))
            case Verb.SNOOZE:
                owners = [team] if team else self._spoken_for(comment, theirs, is_writer)
                return self._snooze([_answer(Act.SNOOZE, o, comment, command) for o in owners])
            case Verb.ASSIGN:
                return self._assign(command, comment, theirs, is_writer)
            case _:
                assert_never(command.verb)
        return None

    def _hear(self, answer: Answer) -> Answer:
        answer = replace(answer, causes=self.said.failing(answer.owner, answer.at))
        self.said.answers[answer.owner].append(answer)
        return answer

    def _spoken_for(self, comment: Comment, theirs: Sequence[str], is_writer: bool) -> list[str]:
        """The owners for whom a command without a team speaks.

        These are the commenter's teams that had failures at the time. A writer who is on none of
        them speaks for all that had.
        """
        at = seconds(comment.created_at)
        failing = {self.said.holder(span) for span in self.said.spans if span.covers(at)} - {""}
        due = failing.intersection(self.involved)
        others = (due, failing) if is_writer else ()
        choices = (due.intersection(theirs), failing.intersection(theirs), *others)
        return sorted(next(filter(None, choices), ()))

    def _snooze(self, answers: Sequence[Answer]) -> str | None:
        heard = [self._hear(a) for a in answers if self.said.failing(a.owner, a.at)]
        for answer in heard:
            self._put_off(answer, answer.causes, answer.until or answer.at)
        return None if heard else _NOTHING_FAILING

    def _end_snoozes(self, answer: Answer) -> None:
        snoozes = (self.said.snoozes.get((answer.owner, cause)) for cause in answer.causes)
        self._put_off(answer, [s.cause for s in snoozes if s and answer.at < s.until], answer.at)

    def _put_off(self, by: Answer, causes: Collection[str], until: int) -> None:
        new = (
            Snooze(
                owner=by.owner, cause=c, at=by.at, until=until, who=by.who, note=by.note, url=by.url
            )
            for c in sorted(causes)
        )
        self.said.snoozes = newest([*self.said.snoozes.values(), *new])

    def _assign(
        self, command: Command, comment: Comment, theirs: Sequence[str], is_writer: bool
    ) -> str | None:
        said, named = self.said, command.team or ""
        if named.startswith("@") and is_bot(named, self.situation):
            return "A bot cannot take a failure over."
        to = next((owner for owner in self.involved if owner.lower() == named.lower()), named)
        failing = [span for span in said.spans if span.covers(seconds(comment.created_at))]
        movable = [span for span in failing if said.holder(span) != to]
        spoken_for = self._spoken_for(comment, (), is_writer)
        choices = (
            [span for span in movable if said.holder(span) in theirs],
            # Whoever handed a failure to the wrong owner can hand it on, or take it back.
            [span for span in movable if span.owner in theirs],
            [span for span in movable if is_writer and not said.holder(span)],
            [span for span in movable if said.holder(span) in spoken_for],
        )
        if not (spans := next(filter(None, choices), [])):
            return "It is theirs already." if len(movable) < len(failing) else _NOTHING_FAILING
        for holder in dict.fromkeys(map(said.holder, spans)):
            held = [span for span in spans if said.holder(span) == holder]
            answer = _answer(Act.ASSIGN, holder, comment, command)
            answer = replace(answer, to=to, causes=frozenset(span.cause for span in held))
            for owner in (holder, to):
                said.answers[owner].append(answer)
            for span in held:
                said.handovers.setdefault((span.owner, span.cause), []).append(answer)
        self.involved.append(to)
        return None

    def _author_request(self, command: Command, comment: Comment) -> bool:
        """Takes an author's `/router ping`, and returns whether it counts.

        Anyone can be an author, so a second call to one team counts only for an unheard failure.
        """
        team, at = command.team or "", seconds(comment.created_at)
        if "ping-author" not in self.said.requests.get(team, ()):
            self._request(team, "author")
        elif team in self.untold and self.untold[team] <= at:
            self._request(team, str(comment.id))
        else:
            return False
        return True

    def _request(self, team: str, by: str) -> None:
        requests = self.said.requests.setdefault(team, [])
        if (occasion := f"ping-{by}") not in requests:
            requests.append(occasion)


def _answer(act: Act, owner: str, comment: Comment, command: Command | None = None) -> Answer:
    at, duration = seconds(comment.created_at), command.duration if command else None
    return Answer(
        act=act,
        owner=owner,
        who=comment.author,
        at=at,
        note=shorten(command.note, MAX_NOTE) if command else "",
        url=comment.html_url,
        comment=comment.id,
        until=at + int(duration.total_seconds()) if duration else None,
    )
