"""Stack traces of Java, Kotlin, Groovy and Scala."""

from collections.abc import Sequence

from msgspec import Struct, field

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist

_FRAME = (
    r"(?:at )?(?:[\w.@-]*+/){0,2}([\w$]++\.[^(]++)\(([\w$-]++\.(?:java|kts?|groovy|scala|clj))"
    r"(?::(\d{1,9}))?\)"
)
_THROWN = r"((?:[a-z][\w$]*+\.)++[A-Z][\w$]*+)(?::\s*+(.*))?"
# Gradle's short form.
_THROWN_AT = r"([\w$.]++) at ([\w$-]++\.\w++):(-?\d{1,9})"
_CAUSE = "Caused by:"
_LIBRARIES = (
    *("java.", "javax.", "jdk.", "sun.", "kotlin.", "scala.", "groovy.", "org.codehaus.groovy."),
    *("junit.", "org.junit.", "org.testng.", "org.hamcrest.", "org.assertj.", "org.mockito."),
    *("org.spockframework.", "org.gradle.", "worker.org.gradle.", "org.apache.maven.surefire."),
)


class _Thrown(Struct):
    error_type: str | None = None
    message: list[str] = field(default_factory=list)
    frames: list[Place] = field(default_factory=list)
    in_stack: bool = False


def is_jvm(lines: Sequence[str]) -> bool:
    return any(rx(_FRAME).match(line.strip()) for line in lines)


def jvm_error(lines: Sequence[str]) -> Error:
    chain = [_Thrown()]
    for line in filter(None, map(str.strip, lines)):
        if line.startswith(_CAUSE):
            chain.append(_Thrown())
        _add(chain[-1], line.removeprefix(_CAUSE).strip())
    # An assertion says what the test expected. Any other exception only wraps its cause.
    outer = chain[0]
    asserted = outer.message and "Assertion" in (outer.error_type or "")
    chosen = outer if asserted or not chain[-1].error_type else chain[-1]
    frames = tuple(frame for thrown in chain for frame in reversed(thrown.frames))
    return Error(gist(chosen.message), chosen.error_type, frames)


def class_place(class_name: str, error: Error) -> Place | None:
    """The outermost frame in the file of the test's own class."""
    outer = class_name.partition("$")[0].rpartition(".")[2]
    own = (frame for frame in error.frames if frame.path.rpartition("/")[2].split(".")[0] == outer)
    return next(own, None)


def _add(thrown: _Thrown, line: str) -> None:
    if frame := rx(_FRAME).match(line):
        thrown.in_stack = True
        if not frame[1].startswith(_LIBRARIES):
            thrown.frames.append(_place(*frame.groups()))
    elif line.startswith(("at ", "... ")) and line.endswith((")", "more")):
        thrown.in_stack = True
    elif thrown.in_stack or not line:
        return
    elif thrown.error_type or thrown.message:
        thrown.message.append(line)
    elif short := rx(_THROWN_AT).fullmatch(line):
        thrown.error_type = short[1]
        thrown.frames.append(Place(short[2], int(short[3]) if short[3].isdigit() else None))
    elif named := rx(_THROWN).fullmatch(line):
        thrown.error_type = named[1]
        thrown.message += filter(None, [named[2]])
    else:
        thrown.message.append(line)


def _place(method: str, file: str, line: str | None) -> Place:
    *package, _, function = method.split(".")
    return Place("/".join([*package, file]), int(line) if line else None, function)
