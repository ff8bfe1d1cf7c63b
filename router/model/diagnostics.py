"""What went wrong on the way, short of stopping the work."""

from dataclasses import dataclass, field

from router.model.errors import ServiceError
from router.model.failure import Problem


@dataclass
class Diagnostics:
    """Collects the problems and warnings of one reconcile, from all of its threads."""

    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # A problem was of the passing kind, so reconciling again soon may get further.
    retry: bool = False
    # Not before this time, in seconds since the epoch.
    retry_at: int | None = None
    # The latest reason for which a message did not go out: to a chat under the team's name and
    # the destination, and to GitHub under None.
    refusals: dict[tuple[str, str] | None, Problem] = field(default_factory=dict)

    def failed(self, source: str, error: ServiceError) -> None:
        self.problems.append(Problem(source, str(error)))
        self.retry |= error.transient
        if error.retry_at:
            self.put_off(error.retry_at)

    def refused(self, key: tuple[str, str] | None, source: str, error: ServiceError) -> None:
        self.failed(source, error)
        self.refusals[key] = Problem(source, str(error))

    def put_off(self, until: int) -> None:
        self.retry, self.retry_at = True, max(self.retry_at or 0, until)
