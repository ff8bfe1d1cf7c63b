"""Tells the author of a break, in one comment on the merged pull request."""

from collections.abc import Collection
from dataclasses import dataclass

from router.model.diagnostics import Diagnostics
from router.model.errors import LockedError, NotFoundError, RouterError, ServiceError
from router.model.incident import Incident
from router.model.ledger import Ledger
from router.model.marker import read_marker, write_marker
from router.services.github.repository import Repository


@dataclass
class AuthorSender:
    """Posts the comment for a culprit's author.

    The comment's own marker is the record, so a commit that several issues name earns one comment.
    """

    repository: Repository
    bots: Collection[str]
    diagnostics: Diagnostics

    def has_told(self, incident: Incident, issue: int) -> bool:
        return any(self._is_in(number, incident) for number in (incident.ranked[0].pull, issue))

    def tell(self, incident: Incident, issue: int, text: str) -> None:
        """Comments on the merged pull request or, where that takes no comment, in the issue."""
        body = f"{write_marker(Ledger(role='note', blamed=incident.culprit or ''))}\n{text}"
        pull = incident.ranked[0].pull or issue
        try:
            if not self._is_in(pull, incident):
                try:
                    self.repository.create_comment(pull, body)
                except (LockedError, NotFoundError):
                    self.repository.create_comment(issue, body)
        except ServiceError as error:
            self.diagnostics.failed(f"the comment on pull request {pull}", error)

    def _is_in(self, number: int | None, incident: Incident) -> bool:
        try:
            comments = self.repository.comments(number) if number else []
            ours = (
                read_marker(c.body, c.html_url) for c in comments if c.author.lower() in self.bots
            )
            return any(ledger and ledger.blamed == incident.culprit for ledger in ours)
        except RouterError as error:
            if isinstance(error, ServiceError) and not isinstance(error, NotFoundError):
                raise
            return False
