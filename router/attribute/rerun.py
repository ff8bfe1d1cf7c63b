"""The shell command that runs one failed test again, from the repository's root."""

import re
import shlex
from collections.abc import Callable

from msgspec import Struct

from router.attribute.files import FileList
from router.attribute.paths import is_from_root
from router.model.identity import JVM_SUFFIXES
from router.model.inert import MASK
from router.model.pasting import MAX_LENGTH, fits_every_format
from router.model.patterns import rx


class _FailedTest(Struct, frozen=True):
    test: str
    # From the repository's root, where that is known.
    path: str | None
    module: str | None


def rerun_command(
    runner: str | None, test: str | None, path: str | None, module: str | None
) -> str | None:
    """The command for a POSIX shell, or None if the runner is unknown or the id is unsafe.

    Whatever shows the command still has to check that it is `pasteable`.
    """
    # A masked id cannot be run. The id itself is tested, since a command may escape the stars.
    if not test or len(test) > MAX_LENGTH or not test.isprintable() or MASK in test:
        return None
    # Log text must not become an option of the command.
    if any(text and text[0] in "-@" for text in (test, path, module)):
        return None
    if runner not in _COMMANDS:
        return None
    from_root = path if path and is_from_root(path) else None
    command = _COMMANDS[runner](_FailedTest(test, from_root, module))
    return command if command and fits_every_format(command) else None


def likely_runner(test: str | None, path: str | None, files: FileList) -> str | None:
    """The runner that the test's file suggests, for a report that does not say what wrote it."""
    if not test or not path:
        return None
    if path.endswith(".py") and test.startswith(path):
        return "pytest"
    if path.endswith(JVM_SUFFIXES) and "gradlew" in files:
        return "gradle"
    if path.endswith(JVM_SUFFIXES) and "pom.xml" in files:
        return "maven"
    return None


def _literal(text: str) -> str:
    """Escapes only what every runner's regular expressions treat as special."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _without_parameters(test: str) -> str:
    return re.split(r"[\[(]", test, maxsplit=1)[0].strip()


def _pytest(failed: _FailedTest) -> str | None:
    if failed.path and failed.test.startswith(failed.path):
        # A subtest is reported after its test's id.
        test = rx(r"^([^\[ ]*::[^\[ ]*) [\[(].*").sub(r"\1", failed.test)
        return shlex.join(["pytest", test])
    name = _without_parameters(failed.test.partition("::")[2]).rpartition("::")[2]
    return shlex.join(["pytest", "-k", name]) if name.isidentifier() else None


def _unittest(failed: _FailedTest) -> str | None:
    names = _without_parameters(failed.test).split(".")
    # A fixture or an import cannot be run by itself.
    if names[-1] in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        names.pop()
    if names[:3] == ["unittest", "loader", "_FailedTest"]:
        names = names[3:]
    # `discover -s` drops the package, and a script calls itself __main__.
    module = (failed.path or "").removesuffix(".py").split("/")
    start = next((at for at, name in enumerate(names) if name in (module[-1], "__main__")), None)
    if start is not None and start < len(module) and all(map(str.isidentifier, module)):
        names = module + names[start + 1 :]
    target = ".".join(names)
    return shlex.join(["python", "-m", "unittest", target]) if re.match(r"\w", target) else None


def _gtest(failed: _FailedTest) -> str:
    # The log does not say which program holds the test; every gtest program obeys the variable.
    name = failed.test.partition(",")[0]
    return f"GTEST_FILTER={shlex.quote(name)} ctest --output-on-failure"


def _ctest(failed: _FailedTest) -> str:
    return shlex.join(["ctest", "--output-on-failure", "-R", f"^{_literal(failed.test)}$"])


def _go(failed: _FailedTest) -> str:
    pattern = "/".join(f"^{_literal(name)}$" for name in failed.test.split("/"))
    return shlex.join(["go", "test", failed.module or "./...", "-run", pattern])


def _cargo(failed: _FailedTest) -> str:
    if doctest := re.fullmatch(r"\S+ - (\S*) ?\(line \d+\).*", failed.test):
        return shlex.join(["cargo", "test", "--workspace", "--doc", "--", doctest[1]])
    # A program that crashed is named by its source file.
    if failed.test.endswith(".rs"):
        program = re.search(r"(?:^|/)tests/([\w-]+)(?:/main)?\.rs$", failed.test)
        return shlex.join(
            ["cargo", "test", "--workspace", *(["--test", program[1]] if program else [])]
        )
    return shlex.join(["cargo", "test", "--workspace", "--", "--exact", failed.test])


def _nextest(failed: _FailedTest) -> str:
    name = failed.test.rpartition(" ")[2]
    return shlex.join(["cargo", "nextest", "run", "--workspace", "-E", f"test(={name})"])


def _jest(failed: _FailedTest) -> str:
    files = [failed.path] if failed.path else []
    if failed.test in (failed.path, "Test suite failed to run"):
        return shlex.join(["npx", "jest", *files])
    title = failed.test.replace(" \u203a ", " ")
    return shlex.join(["npx", "jest", *files, "-t", f"^{_literal(title)}$"])


def _mocha(failed: _FailedTest) -> str:
    files = [failed.path] if failed.path else []
    # A failed hook is named after its suite, and runs with it.
    title = re.split(r' ?"(?:before|after) (?:all|each)" hook', failed.test, maxsplit=1)[0]
    return shlex.join(["npx", "mocha", *files, *(["--fgrep", title] if title else [])])


def _class_and_method(failed: _FailedTest) -> str:
    name = _without_parameters(failed.test)
    return name if name == failed.module else "#".join(name.rsplit(".", 1))


def _maven(failed: _FailedTest) -> str:
    name = _class_and_method(failed)
    # Without the second option, any module that lacks the class fails the build.
    return shlex.join(["mvn", "test", f"-Dtest={name}", "-Dsurefire.failIfNoSpecifiedTests=false"])


def _gradle(failed: _FailedTest) -> str:
    return shlex.join(["./gradlew", "test", "--tests", _without_parameters(failed.test)])


def _xctest(failed: _FailedTest) -> str:
    names = re.findall(r"\w+", failed.test)
    # Tests/ is where a Swift package keeps them; xcodebuild cannot do without the target's name.
    if len(names) < 3 or (failed.path or "").startswith("Tests/"):
        return shlex.join(["swift", "test", "--filter", "/".join(names[-2:])])
    return shlex.join(["xcodebuild", "test", "-only-testing:" + "/".join(names)])


def _swift_testing(failed: _FailedTest) -> str | None:
    # A filter sees the function's name, and never the display name.
    function = re.search(r"(\w+)\([\w:]*\)$", failed.test)
    return shlex.join(["swift", "test", "--filter", function[1]]) if function else None


def _vitest(failed: _FailedTest) -> str:
    command = ["npx", "vitest", "run", *filter(None, [failed.path or failed.module])]
    # The filter sees the titles joined by spaces.
    title = _literal(failed.test.replace(" > ", " "))
    return shlex.join(command if failed.test == failed.module else [*command, "-t", f"{title}$"])


def _playwright(failed: _FailedTest) -> str:
    project, title = re.findall(r"(?:\[([^\]]+)\] \u203a )?(.*)", failed.test)[0]
    options = [f"--project={project}"] if project else []
    options += ["-g", _literal(title.replace(" \u203a ", " "))]
    return shlex.join(["npx", "playwright", "test", *filter(None, [failed.module]), *options])


def _rspec(failed: _FailedTest) -> str:
    example = [] if failed.test.endswith(".rb") else ["-e", failed.test]
    return shlex.join(["rspec", *filter(None, [failed.path]), *example])


def _dotnet(failed: _FailedTest) -> str | None:
    # A display name, which may be any sentence, is not what the filter sees.
    name = _without_parameters(failed.test)
    if not re.fullmatch(r"[\w.+]+", name):
        return None
    return shlex.join(["dotnet", "test", "--filter", f"FullyQualifiedName~{name}"])


def _android(failed: _FailedTest) -> str:
    option = f"-Pandroid.testInstrumentationRunnerArguments.class={_class_and_method(failed)}"
    return shlex.join(["./gradlew", "connectedAndroidTest", option])


def _lit(failed: _FailedTest) -> str:
    # A suite's configuration is usually generated, so lit has to start from the build folder.
    return shlex.join(["lit", "-v", "--filter", f"^{_literal(failed.test)}$", "test"])


def _ggml(failed: _FailedTest) -> str:
    backend, _, operator = failed.test.partition("(")[0].rpartition(": ")
    return shlex.join(["test-backend-ops", "-o", operator, *(["-b", backend] if backend else [])])


_COMMANDS: dict[str | None, Callable[[_FailedTest], str | None]] = {
    "pytest": _pytest,
    "unittest": _unittest,
    "gtest": _gtest,
    "ctest": _ctest,
    "go": _go,
    "cargo": _cargo,
    "nextest": _nextest,
    "jest": _jest,
    "mocha": _mocha,
    "vitest": _vitest,
    "playwright": _playwright,
    "rspec": _rspec,
    "dotnet": _dotnet,
    "android": _android,
    "lit": _lit,
    "ggml": _ggml,
    "maven": _maven,
    "gradle": _gradle,
    "xctest": _xctest,
    "swift-testing": _swift_testing,
}
