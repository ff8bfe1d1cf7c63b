"""The exceptions whose messages users see."""

from math import ceil


class RouterError(Exception):
    """Nothing could be done. The message names the file or service, the cause and the fix."""


class ServiceError(RouterError):
    """A service refused a request, or did not answer it."""

    def __init__(
        self,
        message: str,
        *,
        code: int | str = 0,
        transient: bool = False,
        unsure: bool = False,
        retry_at: int | None = None,
    ) -> None:
        super().__init__(message)
        # The HTTP status, or Slack's error name.
        self.code = code
        # The same request may work later.
        self.transient = transient or retry_at is not None
        # A write may have been carried out all the same.
        self.unsure = unsure
        # The time before which another try is pointless, in seconds since the epoch.
        self.retry_at = retry_at


class UnauthorizedError(ServiceError):
    """The credentials are wrong, expired or revoked."""


class ForbiddenError(ServiceError):
    """The credentials lack a permission."""


class LockedError(ServiceError):
    """The conversation is locked, and takes no comment from these credentials."""


class NotFoundError(ServiceError):
    """The thing does not exist, or is hidden from these credentials."""


class GoneError(ServiceError):
    """The thing has expired, is switched off, or can no longer be changed."""


class UnprocessableError(ServiceError):
    """The request does not fit the repository's state, such as an unknown commit."""


class RateLimitError(ServiceError):
    """The service did nothing, and asks for a pause until `retry_at`."""

    def __init__(self, message: str, code: int | str, seconds: float, now: float) -> None:
        super().__init__(message, code=code, retry_at=ceil(now + seconds))
        self.seconds = seconds


class RenamedError(RouterError):
    """The repository has a new name, and the caller has asked not to follow it."""

    def __init__(self, old: str, new: str) -> None:
        super().__init__(f"{old} is now called {new}.")
        self.new = new


class MissingRulesError(RouterError):
    """The repository's default branch has no owners.yaml."""


class BrokenRulesError(RouterError):
    """The repository's owners.yaml is invalid, or is meant for another repository."""
