"""Where each test failed, so that a pass somewhere else is not taken for a retry."""

from collections import Counter, defaultdict
from collections.abc import Hashable


class Scopes:
    """The failing tests of each scope: an environment and a test program, as dialects set them."""

    def __init__(self) -> None:
        # A tox environment or a nox session.
        self.environment = ""
        # A CTest test or a Bazel target.
        self.program = ""
        # The first line of the step's script.
        self.step_command = ""
        # What Actions printed of the step before it ran.
        self.step_header = b""
        # What a runner knows of how it was started, with None for what the log does not show.
        # A pass counts unless one of these is known to differ from the failure's.
        self.settings: tuple[str | None, ...] = ()
        self._settings: dict[Hashable, tuple[str | None, ...]] = {}
        self._failing: dict[tuple[str, str], set[Hashable]] = defaultdict(set)
        self._scope_counts: Counter[Hashable] = Counter()

    def end_step(self) -> None:
        self.environment = self.program = self.step_command = ""
        self.settings, self.step_header = (), b""

    def failing_here(self) -> set[Hashable]:
        return self._failing.get((self.environment, self.program), set())

    def add_failure(self, test: Hashable) -> None:
        if self.settings:
            self._settings[test] = self.settings
        self._scope_counts[test] += test not in self.failing_here()
        self._failing[self.environment, self.program].add(test)

    def add_pass(self, test: Hashable) -> bool:
        """Records a pass, and returns whether the test has now passed wherever it failed."""
        pairs = zip(self._settings.get(test, ()), self.settings, strict=False)
        if any(was != now and None not in (was, now) for was, now in pairs):
            return False
        if test in self.failing_here():
            self.failing_here().remove(test)
            self._scope_counts[test] -= 1
        return not self._scope_counts[test]
