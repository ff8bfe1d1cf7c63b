"""The post that holds the ledger: a pull request's summary comment, or an incident's issue."""

from msgspec.structs import replace

from router.model.github import Comment, Issue
from router.model.ledger import Ledger, write_marker
from router.plan.notices import Subject
from router.services.github.repository import Repository


def with_marker(ledger: Ledger, text: str) -> str:
    return f"{write_marker(ledger)}\n{text}"


class Home:
    def __init__(
        self, repository: Repository, subject: Subject, post: Comment | Issue | None
    ) -> None:
        self._repository = repository
        self.subject = subject
        self.post = post

    @property
    def is_closed_issue(self) -> bool:
        return isinstance(self.post, Issue) and self.post.state == "closed"

    def save(self, ledger: Ledger, text: str, title: str) -> None:
        """Writes only what differs. An issue's state changes together with its ledger."""
        body = with_marker(ledger, text)
        if self.post is None:
            self._create(body, title)
        elif isinstance(self.post, Comment):
            if self.post.body != body:
                self._repository.edit_comment(self.post.id, body)
                self.post = replace(self.post, body=body)
        else:
            resolved = bool(ledger.incident and ledger.incident.resolved)
            fields = {"body": body}
            if resolved and not self.is_closed_issue:
                fields.update(state="closed", state_reason="completed")
            elif self.is_closed_issue and not resolved:
                fields.update(state="open", title=title)
            if self.post.body != body:
                self._repository.edit_issue(self.post.number, **fields)
                self.post = replace(self.post, body=body, state="closed" if resolved else "open")

    def _create(self, body: str, title: str) -> None:
        if self.subject.number is not None:
            self.post = self._repository.create_comment(self.subject.number, body)
        else:
            self.post = issue = self._repository.create_issue(title, body)
            self.subject = replace(
                self.subject, number=issue.number, url=issue.html_url, title=title
            )
