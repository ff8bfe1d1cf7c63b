"""Tells a retry from another run, for runners that name no test that passes."""

from msgspec import Struct

from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.prefixes import without_prefix

_COMMAND = r"(?:\++ |\$ )?(?:\w++=\S*+ |timeout \S++ |\w++ run )*+\S*?(?:python[\d.]*+|pytest) \S"
# What a retry loop runs between attempts. Any other new command may change what is tested.
_LOOP = (
    r"\++ (?:(?:echo|printf|sleep|test|true|seq)\b|\[|\(\(|:"
    r"|for \w++ in (?:[\d ]++$|\$\(seq |\{\d)|(?:local )?[a-z_]++=\d++$)"
)
# A loop in a step's script that counts attempts, and ends when one passes.
_RETRY_LOOP = (
    r"(?s)\bfor \w++ in (?:[\d ]++[;\n]|\$\(seq |\{\d).{0,500}?(?:&&|then)\s++(?:break|exit 0)"
    r"|\buntil [^\n;]{0,100}?(?:python|pytest)"
)
_LAST_FAILED = r" --l(?:f|ast-failed)\b"
_RETRY_OPTION = r" (?:--lf|--last-failed|-[vq]++)(?!\S)"
_ANNOUNCED = r"(?i)\b(?:retry|retrying|re-?run(?:ning)?|attempt \d|(?:try|trying|running) again)\b"
# A retry is announced within so many lines of the failed run's end.
_ANNOUNCED_LINES = 4


class QuietRun(Struct, frozen=True):
    """What a log shows of a finished run, and of how it was started."""

    tests: int
    command: str | None
    # What the shell traced since the run before.
    traced: frozenset[str]
    # The step's script or the lines after this run say that it is tried again.
    retry_follows: bool
    # The step's script tries only the failed tests again.
    only_failed_follow: bool

    def repeats(self, earlier: "QuietRun") -> bool:
        """Whether this run had all the tests that failed in `earlier`, started in the same way."""
        if not self.traced <= earlier.traced:
            return False
        if self.command and earlier.command:
            only_failed = bool(rx(_LAST_FAILED).search(self.command))
            same = _plain(self.command) == _plain(earlier.command)
            return same and (only_failed or self.tests == earlier.tests)
        return earlier.retry_follows and (earlier.only_failed_follow or self.tests == earlier.tests)


def quiet_run(log: Cursor, start: int, tests: int, step_header: bytes) -> QuietRun:
    """Describes the test run that began after `start` and ends at the cursor."""
    shown = list(log.containing(["+ ", "python", "pytest "], start))
    at = max((at for at, line in enumerate(shown) if rx(_COMMAND).match(line)), default=None)
    traced = (_plain(x) for x in shown[:at] if x.startswith("+") and not rx(_LOOP).match(x))
    printed = step_header.partition(b"shell: ")[0].decode(errors="replace")
    script = list(map(without_prefix, printed.split("\n")))
    halves = (line.strip().partition(" || ") for line in script)
    again = [second for first, _, second in halves if second and _plain(first) == _plain(second)]
    loops = bool(rx(_RETRY_LOOP).search("\n".join(script)))
    announced = any(map(rx(_ANNOUNCED).search, log.ahead(_ANNOUNCED_LINES)))
    command = None if at is None else shown[at]
    only_failed = any(map(rx(_LAST_FAILED).search, again))
    return QuietRun(
        tests, command, frozenset(traced), announced or loops or bool(again), only_failed
    )


def _plain(command: str) -> str:
    return rx(_RETRY_OPTION).sub("", command)
