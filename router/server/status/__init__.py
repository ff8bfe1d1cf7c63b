"""The status page: what fails where, who was told, and who has answered."""

from router.server.status.page import FailedWork, status_response
from router.server.status.store import StatusStore

__all__ = ["FailedWork", "StatusStore", "status_response"]
