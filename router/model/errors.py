"""The exceptions whose messages users see."""


class RouterError(Exception):
    """Nothing could be done. The message names the file or service, the cause and the fix."""


class ServiceError(RouterError):
    """GitHub or Slack refused a request, or did not answer it."""

    def __init__(
        self, message: str, *, code: int | str = 0, transient: bool = False, unsure: bool = False
    ) -> None:
        super().__init__(message)
        # GitHub's HTTP status, or Slack's error name.
        self.code = code
        # The same request may work later.
        self.transient = transient
        # A write may have been carried out all the same.
        self.unsure = unsure


class MissingRulesError(RouterError):
    """The repository's default branch has no owners.yaml."""


class BrokenRulesError(RouterError):
    """The repository's owners.yaml is invalid, or is meant for another repository."""
