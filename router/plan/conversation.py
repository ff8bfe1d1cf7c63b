"""What people's comments and Slack clicks ask for, replayed in order at every reconcile."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from router.model.accounts import Delivered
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

    # Each owner's replies and clicks, oldest first. True marks a `/router ack`.
    acks: dict[str, list[tuple[Ack, bool]]] = field(default_factory=dict)
    # Until when each team is muted; None for good.
    mutes: dict[str, int | None] = field(default_factory=dict)
    # The comment that muted each team, unless it was a click in Slack.
    mute_urls: dict[str, str] = field(default_factory=dict)
    # For each team, one occasion per `/router ping`.
    requests: dict[str, list[str]] = field(default_factory=dict)
    # Each `/router retry` comment, with the job that it names, if any.
    retries: list[tuple[Comment, str]] = field(default_factory=list)
    obeyed: list[int] = field(default_factory=list)
    mistakes: dict[int, Mistake] = field(default_factory=dict)
    last_comment: int = 0

    def hear(self, owner: str, ack: Ack, *, is_command: bool = False) -> None:
        self.acks.setdefault(owner, []).append((ack, is_command))

    def answer(self, owner: str, told: Sequence[Delivered] = ()) -> Ack | None:
        """Their first answer to the latest ping in `told`, in the words of their last command.

        An answer to an earlier ping says nothing about a later cause.
        """
        # Where one destination lags behind, the ping counts from when it reached the other.
        latest = max(told, key=lambda each: (each.pings, -each.last_at), default=Delivered())
        since = latest.last_at if latest.pings > 1 else 0
        acks = [
            (ack, is_command) for ack, is_command in self.acks.get(owner, ()) if ack.at >= since
        ]
        if not acks:
            return None
        first = acks[0][0]
        shown = next((ack for ack, is_command in reversed(acks) if is_command), first)
        return replace(shown, at=first.at)

    def is_muted(self, owner: str, now: int) -> bool:
        return owner in self.mutes and ((until := self.mutes[owner]) is None or now < until)


def read_conversation(
    situation: Situation, involved: Collection[str], untold: Mapping[str, int]
) -> Conversation:
    """`involved` are the owners that have failures here.

    `untold` says since when each owner has had one that is left to the author and is news to them.
    """
    comments, ledger = situation.comments, situation.ledger
    reader = _Listener(
        situation.subject, ledger, involved, untold, situation.rules, situation.rights
    )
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


def repliers(situation: Situation, ledger: Ledger) -> frozenset[str] | None:
    """The logins whose reply can answer a ping. None if a GitHub team has not been looked up."""
    rules, members = situation.rules, situation.rights.members
    handles = {handle.lower() for owner in ledger.accounts for handle in handles_of(owner, rules)}
    if any("/" in handle and handle not in members for handle in handles):
        return None
    return frozenset(login for handle in handles for login in members.get(handle, [handle[1:]]))


@dataclass
class _Listener:
    subject: Subject
    ledger: Ledger
    involved: Collection[str]
    untold: Mapping[str, int]
    rules: Rules
    rights: Rights
    said: Conversation = field(default_factory=Conversation)

    def click(self, click: Click) -> None:
        if click.action == "mute":
            self.said.mutes[click.team] = None
            self.said.mute_urls.pop(click.team, None)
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
                self._author_request(command.team, comment)
        # The author was never pinged, so their own comments answer nothing.
        for owner in [] if is_author else theirs:
            account = self.ledger.account(owner)
            if any(t.first_at and comment.id > t.after for t in account.told.values()):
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
                ack = Ack(comment.author, at, command.note, comment.html_url)
                self.said.hear(owner, ack, is_command=True)
        elif command.verb == "mute":
            until = at + int(command.duration.total_seconds()) if command.duration else None
            self.said.mutes[command.team] = until
            self.said.mute_urls[command.team] = comment.html_url
        elif command.verb == "unmute":
            self.said.mutes.pop(command.team, None)
        else:
            self._request(command.team, str(comment.id), comment)
            return
        self.said.obeyed.append(comment.id)

    def _author_request(self, team: str, comment: Comment) -> None:
        """Anyone can be an author, so they call a team again only for a failure that is news."""
        if "ping-author" not in self.said.requests.get(team, ()):
            self._request(team, "author", comment)
        elif team in self.untold and self.untold[team] <= seconds(comment.created_at):
            self._request(team, str(comment.id), comment)

    def _request(self, team: str, by: str, comment: Comment) -> None:
        requests = self.said.requests.setdefault(team, [])
        if (occasion := f"ping-{by}") not in requests:
            requests.append(occasion)
            self.said.obeyed.append(comment.id)
