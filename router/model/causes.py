"""Groups failures by cause, so that 500 tests that fail for one reason read as one item."""

from collections.abc import Iterable

from msgspec import Struct

from router.model.failure import Failure


class Cause(Struct, frozen=True):
    """The failures that share one error."""

    failures: tuple[Failure, ...]

    @property
    def first(self) -> Failure:
        return self.failures[0]


def group_by_cause(failures: Iterable[Failure]) -> list[Cause]:
    """Groups the failures, in the order in which their causes first appear."""
    groups: dict[str, list[Failure]] = {}
    for failure in failures:
        groups.setdefault(failure.cause, []).append(failure)
    return [Cause(tuple(group)) for group in groups.values()]


def error_text(failure: Failure) -> str:
    return ": ".join(filter(None, (failure.error_type, failure.message)))
