"""What people's comments and Slack clicks ask for, replayed in order at every reconcile."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from router.model.github import Comment, Rights, seconds
from router.model.ledger import Click, Ledger
from router.model.marker import has_marker
from router.plan.assignments import handles_of
from router.plan.commands import Command, Mistake, commands
from router.plan.notices import Ack, Subject
from router.plan.situation import Situation
from router.rules import Rules


@dataclass
class Conversation:
    """What the comments and clicks so far amount to."""

    acks: dict[str, Ack] = field(default_factory=dict)
    # When each owner last answered.
    answered_at: dict[str, int] = field(default_factory=dict)
    # Until when each team is muted; None for good.
    mutes: dict[str, int | None] = field(default_factory=dict)
    # For each team, one occasion per `/router ping`.
    requests: dict[str, list[str]] = field(default_factory=dict)
    # Each `/router retry` comment, with the job that it names, if any.
    retries: list[tuple[Comment, str]] = field(default_factory=list)
    obeyed: list[int] = field(default_factory=list)
    mistakes: dict[int, Mistake] = field(default_factory=dict)
    last_comment: int = 0

    def hear(self, owner: str, ack: Ack) -> Ack:
        """Returns the first acknowledgement, which is the one that is shown."""
        self.answered_at[owner] = ack.at
        return self.acks.setdefault(owner, ack)

    def is_muted(self, owner: str, now: int) -> bool:
        return owner in self.mutes and ((until := self.mutes[owner]) is None or now < until)


def read_conversation(situation: Situation, involved: Collection[str]) -> Conversation:
    """`involved` are the owners that have failures here."""
    comments, ledger = situation.comments, situation.ledger
    reader = _Listener(situation.subject, ledger, involved, situation.rules, situation.rights)
    since = ledger.incident.after if ledger.incident else 0
    clicks = sorted(ledger.clicks, key=lambda click: click.at)
    for comment in comments:
        while clicks and clicks[0].at <= seconds(comment.created_at):
            reader.click(clicks.pop(0))
        if comment.id > since and not has_marker(comment.body):
            reader.comment(comment)
    for click in clicks:
        reader.click(click)
    reader.said.last_comment = max((comment.id for comment in comments), default=0)
    return reader.said


@dataclass
class _Listener:
    subject: Subject
    ledger: Ledger
    involved: Collection[str]
    rules: Rules
    rights: Rights
    said: Conversation = field(default_factory=Conversation)

    def click(self, click: Click) -> None:
        if click.action == "mute":
            self.said.mutes[click.team] = None
        self.said.hear(click.team, Ack(click.user, click.at))

    def comment(self, comment: Comment) -> None:
        login = comment.author
        is_author = login.lower() == self.subject.author.lower()
        is_writer = login.lower() in self.rights.writers
        theirs = [
            owner
            for owner in dict.fromkeys([*self.rules.teams, *self.involved])
            if self.rights.is_listed(login, handles_of(owner, self.rules))
        ]
        for command in commands(comment, self.rules, self.ledger.renamed):
            if isinstance(command, Mistake):
                if theirs or is_writer or is_author:
                    self.said.mistakes.setdefault(comment.id, command)
            elif is_writer or command.team in theirs or (command.team is None and theirs):
                self._obey(command, comment, theirs)
            elif is_author and command.verb == "ping" and command.team:
                self._request(command.team, "author", comment)
        # The author was never pinged, so their own comments answer nothing.
        for owner in [] if is_author else theirs:
            account = self.ledger.account(owner)
            if any(t.first_at and comment.id > t.after for t in (account.github, account.slack)):
                self.said.hear(owner, Ack(login, seconds(comment.created_at), url=comment.html_url))

    def _obey(self, command: Command, comment: Comment, theirs: Sequence[str]) -> None:
        at = seconds(comment.created_at)
        if command.verb == "retry":
            self.said.retries.append((comment, command.note))
        elif command.team is None or command.verb == "ack":
            own = [owner for owner in theirs if owner in self.involved]
            is_writer = comment.author.lower() in self.rights.writers
            default = own or (self.involved if is_writer else theirs)
            for owner in [command.team] if command.team else default:
                first = self.said.hear(owner, Ack(comment.author, at))
                self.said.acks[owner] = Ack(
                    comment.author, first.at, command.note, comment.html_url
                )
        elif command.verb == "mute":
            until = at + int(command.duration.total_seconds()) if command.duration else None
            self.said.mutes[command.team] = until
        elif command.verb == "unmute":
            self.said.mutes.pop(command.team, None)
        else:
            self._request(command.team, str(comment.id), comment)
            return
        self.said.obeyed.append(comment.id)

    def _request(self, team: str, by: str, comment: Comment) -> None:
        requests = self.said.requests.setdefault(team, [])
        if (occasion := f"ping-{by}") not in requests:
            requests.append(occasion)
            self.said.obeyed.append(comment.id)
