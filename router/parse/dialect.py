"""What a dialect is."""

from typing import ClassVar

from router.parse.cursor import Cursor
from router.parse.results import LogResults


class Dialect:
    """Reads one tool's output. There is one instance for each step, so it may keep state."""

    # `read` is called for each line that holds one of these, and for no other. The whole log is
    # searched for them, so choose few, of four characters or more, that ordinary output lacks.
    triggers: ClassVar[tuple[str, ...]]

    def __init__(self, log: Cursor, results: LogResults) -> None:
        self.log = log
        self.results = results

    def read(self, line: str) -> None:
        """Looks at a line with a trigger, which may well be some other tool's.

        Dialects are called in the order of the registry, until one takes lines from the log.
        """
        raise NotImplementedError

    def finish(self) -> None:
        """Reports what is still pending when the step or the log ends."""
