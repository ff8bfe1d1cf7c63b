"""`dotnet test`, which prints the failures of xUnit.net, NUnit and MSTest alike."""

from itertools import takewhile

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.traces import gist

_FAILED = r"\s*+(?:Failed|X) ++(\S.*?)(?: \[[< ]*+\d[\w .]*+\])?$"
# The newer Microsoft.Testing.Platform.
_PLATFORM_FAILED = r"failed (\S.*) \(\d[\w ]*+\)$"
_END = (
    r"\s*+(?:Stack Trace:|Standard (?:Output|Error) Messages:|(?:Failed|Passed|Skipped)[ !]"
    r"|Total tests:|Test Run |Results File:|\[xUnit\.net )"
)
_STACK = r"\s*+(?:at |-{3}|$)|\d++\) ++at "
_FRAME = r"[\s\d)]*+at ([^(]++)\([^()]*+\) in (.+):(?:line )?(\d{1,9})"
_THROWN = r"((?:\w++\.)++\w*Exception) ?: (.*)"


class DotnetTest(Dialect):
    triggers = ("Error Message:", "failed ")

    def read(self, line: str) -> None:
        if line.startswith("failed ") and (found := rx(_PLATFORM_FAILED).match(line)):
            lines = self.log.take(lambda text: not text.startswith("  "), limit=400)
            said = [x for x in takewhile(_is_message, lines) if not x.startswith("  from ")]
            # Other programs print such a line too, but no .NET stack below it.
            if any(map(rx(_FRAME).match, lines)):
                self._report(found[1], said, lines)
        elif line.strip() == "Error Message:" and (
            found := rx(_FAILED).match("".join(self.log.before(1)))
        ):
            said = self.log.take(rx(_END).match, limit=200)
            has_stack = self.log.take(lambda text: text.strip() != "Stack Trace:", limit=1)
            stack = self.log.take(lambda text: not rx(_STACK).match(text)) if has_stack else []
            self._report(found[1], said, stack)

    def _report(self, test: str, said: list[str], stack: list[str]) -> None:
        calls = filter(None, map(rx(_FRAME).match, reversed(stack)))
        frames = tuple(Place(call[2], int(call[3]), call[1]) for call in calls)
        class_name, _, method = test.partition("(")[0].strip().rpartition(".")
        own = (frame for frame in frames if method in (frame.function or ""))
        place = next(own, frames[0] if frames else None)
        # NUnit and MSTest print the method alone, so its file tells namesakes apart.
        module = class_name or (place.path if place else None)
        error = _error(said, frames)
        self.results.report(
            finding(Kind.TEST, error, test=test, runner="dotnet", place=place, module=module)
        )


def _is_message(line: str) -> bool:
    return not line.lstrip().startswith(("at ", "Stack Trace:"))


def _error(said: list[str], frames: tuple[Place, ...]) -> Error:
    # MSTest introduces an exception with a line of its own.
    lines = [
        line.strip() for line in said if line.strip() and not line.endswith("threw exception:")
    ]
    thrown = rx(_THROWN).match(lines[0]) if lines else None
    if not thrown:
        return Error(gist(lines), None, frames)
    return Error(gist([thrown[2], *lines[1:]]), thrown[1], frames)
