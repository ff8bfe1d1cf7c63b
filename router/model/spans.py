"""When each owner's causes were failing, which tells what a comment was about."""

from router.model.failure import Failure
from router.model.job_names import job_key
from router.model.stored import Stored


class Span(Stored, frozen=True):
    """An unbroken time during which one cause was failing."""

    # As the rules name them, before any hand-over. Empty where they name nobody.
    owner: str
    # See `causes_of`.
    cause: str
    # Seconds since the epoch. `until` is 0 while the cause is not known to be gone.
    since: int
    until: int = 0

    def covers(self, at: int) -> bool:
        return self.since <= at and (not self.until or at < self.until)


def causes_of(*failures: Failure) -> set[str]:
    """The causes that an answer to these failures covers.

    A generic line such as `exit code 1` counts as another cause in each job.
    """
    return {
        f"{failure.cause} {job_key(job)}" if failure.generic else failure.cause
        for failure in failures
        for job in failure.jobs or ("",)
    }


def without_job(cause: str) -> str:
    """Takes the job off a value of `causes_of`, which leaves the `Failure.cause`."""
    return cause.partition(" ")[0]
