"""Maven: Surefire's and Failsafe's tests, and goals that fail for another reason."""

from functools import partial
from itertools import pairwise, takewhile

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.faults import fault_kind
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces.jvm import class_place, jvm_error

# Maven can be told to put the time, and its thread, before the level.
_LEVEL = r"(?:[\d:., -]{1,30}+)?(?:\[[\w -]{1,30}+\] )?\[(?:ERROR|WARNING|WARN|INFO)\] ?"
_CLASS = r"[\w$]++(?:\.[\w$]++)*+"
_FAILED_HEADINGS = ("Failures:", "Errors:")
_OLD_FAILED_HEADINGS = ("Failed tests:", "Tests in error:")
_FLAKY_HEADINGS = ("Flakes:", "Flaked tests:")
# "Class.method:9 message", "Class>Base.method:9 » message" or "method(Class): message"
_SUMMARY_ENTRY = r"  ++(?!Run \d)(?:([\w$]++)>)?([\w$]++[.(][^\s:>]++)\S*+ ?(?:» )?(.*)"
_GOAL = r"Failed to execute goal (\S++ )?.{0,300}?on project [^:]++: (.*)"
_LINTERS = r"checkstyle|spotless|pmd|spotbugs|license|apache-rat|formatter|ktlint|fmt-"


class Maven(Dialect):
    triggers = ("<<< FAILURE!", "<<< ERROR!", "[ERROR] ", "Flake", *_OLD_FAILED_HEADINGS)

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._class: str | None = None
        self._seen: dict[tuple[str, str], Finding] = {}

    def read(self, line: str) -> None:
        text = _unlevelled(line).strip()
        if "<<< " in text and "Time elapsed" in text:
            self._read_result(text)
        elif text in _FLAKY_HEADINGS:
            self._read_flakes()
        elif text in _FAILED_HEADINGS and not self._seen:
            self._read_summary()
        elif text == "Crashed tests:":
            name = _unlevelled("".join(self.log.ahead(1))).strip()
            if rx(_CLASS).fullmatch(name):
                self.results.report(_test(name, "", Error("The forked JVM crashed or exited")))
        elif text.startswith(_OLD_FAILED_HEADINGS) and not self._seen and self._after_results():
            self._read_summary(text.partition(":")[2])
        elif (found := rx(_GOAL).match(text)) and not self.results.step_is_explained:
            message = found[2].removesuffix("-> [Help 1]")
            if message.endswith(":"):
                details = takewhile(rx(r"\[ERROR\] ++(?!-> )\S").match, self.log.ahead(5))
                message = "\n".join([message, *map(_unlevelled, details)])
            self.results.report(build_tool_finding(found[1] or "", message))

    def _read_result(self, text: str) -> None:
        if text.startswith("Tests run:"):
            found = rx(rf"- in ({_CLASS})$").search(text)
            self._class = found[1] if found else None
            return
        name = text.partition("Time elapsed")[0].strip().removesuffix(" --")
        class_name, method = _split(name, self._class)
        trace = self.log.take(_ends_trace)
        failure = _test(class_name, method, jvm_error(trace))
        self._seen[_short(class_name, method)] = failure
        self.results.report(failure)

    def _after_results(self) -> bool:
        """Whether "Results" is just above the hit. Other tools print "Failed tests:" too."""
        return any(_unlevelled(line).startswith("Results") for line in self.log.before(3))

    def _read_summary(self, first: str = "") -> None:
        """Reports the tests in the closing list, which is all that a quiet or cut log has."""
        for entry in filter(None, map(rx(_SUMMARY_ENTRY).match, [first, *self._section()])):
            class_name, method = _split(entry[2], None)
            if class_name:
                self.results.report(_test(entry[1] or class_name, method, Error(entry[3])))

    def _read_flakes(self) -> None:
        for name, first_run in pairwise(self._section()):
            if first_run.lstrip().startswith("Run 1:"):
                class_name, method = _split(name.strip(), None)
                # Surefire 2 gives the class on both sides of the method.
                method = method.removeprefix(f"{class_name}.")
                error = Error(first_run.split(maxsplit=3)[-1])
                flake = self._seen.get(_short(class_name, method)) or _test(
                    class_name, method, error
                )
                self.results.report(replace(flake, recovered=True))

    def _section(self) -> list[str]:
        def ends(line: str) -> bool:
            text = _unlevelled(line).strip()
            return text.startswith(("Tests run:", *_FLAKY_HEADINGS))

        return [_unlevelled(line) for line in self.log.take(ends)]


def build_tool_finding(task: str, message: str) -> Finding:
    """The finding for a goal or a task that failed with no failed test or compiler error."""
    kind = Kind.LINT if rx(f"(?i){_LINTERS}").search(task) else Kind.BUILD
    return finding(fault_kind(message) or kind, Error(message))


def _unlevelled(line: str) -> str:
    level = rx(_LEVEL).match(line)
    return line[level.end() :] if level else line


def _ends_trace(line: str) -> bool:
    return (
        bool(rx(_LEVEL).match(line)) or "<<< " in line or line.startswith(("Running ", "Results"))
    )


def _split(name: str, running: str | None) -> tuple[str, str]:
    """The class and method in "method(Class)", "method", "Class.method" or "Class"."""
    old = rx(rf"(.+)\(({_CLASS})\)").fullmatch(name[:1000])
    if old and (old[2] == running or "." in old[2] or (not running and "." not in old[1])):
        return old[2], "" if old[1] == old[2] else old[1]
    if name == running or rx(r"(?:[a-z_]\w*+\.)++[A-Z][\w$]*+").fullmatch(name):
        return name, ""
    if qualified := rx(r"((?:[a-z_]\w*+\.)*+[A-Z][\w$]*+)[.#](.+)").match(name):
        return qualified[1], qualified[2]
    return running or "", name


def _short(class_name: str, method: str) -> tuple[str, str]:
    """A test's key, without the package and the parameter types that only some lines give."""
    return class_name.rpartition(".")[2], rx(r"[({][\w$., ]*+[)}]").sub("", method)


def java_finding(runner: str, class_name: str, method: str, error: Error) -> Finding:
    return finding(
        Kind.TEST,
        error,
        test=".".join(filter(None, (class_name, method))),
        runner=runner,
        place=class_place(class_name, error),
        module=class_name or None,
    )


_test = partial(java_finding, "maven")
