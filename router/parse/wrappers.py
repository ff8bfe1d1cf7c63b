"""Wrappers: lines that say that something failed, but not what went wrong.

Every tool words them differently, so they are told by what they lack. Once the name of the thing
that failed is set aside, a wrapper has only words that fit any failure.
"""

from functools import lru_cache

from router.model.patterns import phrases_in, rx

FAILURE_WORDS = frozenset(
    {"error", "errors", "err", "fatal", "fail", "failed", "failure", "failures", "failing"}
    | {"exit", "exited", "exiting", "stopped", "aborting", "problem", "problems", "non-zero"}
)
# What a CI system or a build tool runs. A wrapper may give its name.
SUBJECTS = frozenset(
    {"command", "commands", "process", "sub-process", "subprocess", "subcommand", "script"}
    | {"job", "step", "task", "tasks", "target", "recipe", "project", "goal", "child"}
    | {"build", "compilation", "test", "tests", "testsuite", "lint", "linting"}
)
FILLER_WORDS = frozenset(
    {"an", "the", "this", "your", "some", "there", "and", "as", "at", "in", "on", "for", "of"}
    | {"with", "while", "during", "after", "due", "to", "has", "have", "been", "is", "was", "were"}
    | {
        "are",
        "found",
        "occurred",
        "encountered",
        "returned",
        "completed",
        "finished",
        "done",
        "marked",
    }
    | {"run", "running", "execution", "executing", "processing", "generated", "previous", "now"}
    | {"code", "status", "value", "line", "file", "files", "times", "attempt", "exception"}
    | {"warning", "warnings", "checked", "source"}
    | {"see", "above", "more", "details", "npm", "info"}
)
# Other ways to say "failed".
NEGATIONS = (
    r"did not (?:run|complete) successfully",
    r"not remade because",
    r"not recoverable",
    r"could not compile",
    r"unknown(?= (?:compilation )?(?:error|failure|problem))",
    r"could not read(?= \d++ project)",
)
# Wrappers with words of their own. Each is matched after the line's level or exception type.
SHAPES = (
    # Whatever ends with the exit status of a child, unless it also says what could not be done
    r"(?!.*\b(?:could not|cannot|unable to|not found|no such))"
    r".{0,3000}?(?:\bexit(?:ed| code| status| value)|non-zero|\breturn(?:ed)?(?=[ a-z]{0,12} code))"
    r"(?: with)?"
    r"(?: non-zero| error| exit)*+(?: code| status| value)?"
    r":? ['(]?-?[1-9]\d*+['.)]*+(?:, retrying.*)?$",
    # A command line
    r"(?:the )?(?:command|process|subprocess) (?=[\"'`\[(]|.{0,200}?(?:/| -))"
    r".{0,3000}?\b(?:failed(?:\.|$| and | \d| with (?:exit |error )?(?:code|status|\d))|returned )",
    r"command failed: .{0,200}?(?:/| -)",
    r".{0,80}`conda run .{0,3000}` failed\.",
    # CI runners
    r"\[osdc\] step script exited",
    r"executing the custom container implementation failed",
    # Build tools
    r"g?make(?:\[\d++\])?: \*\*\* (?:\[.{0,1000}\] error \d|waiting for)",
    r"failed: (?:\[code=\d++\] )?[^\s:]++(?: \S*?[/.]\S++)*+$",
    r"(?:\S{1,200}: (?:error: )?)?(?:ld returned \d++ exit status|linker command failed)",
    r"-- configuring incomplete",
    r"(?:subprocess-exited-with-error|metadata-generation-failed|failed-wheel-build)",
    r"(?:failed building (?:wheel|editable) for|could not build wheels for) ",
    r"failed to build (?:\S++$|installable wheels)",
    r".{0,100} did not run successfully",
    r"note: this error originates from a subprocess",
    # Test runners
    r"\S{1,200}(?: \d++/\d++)? failed!(?: received signal: \w++)?$",
    r"\S{1,80}: (?:exit|fail code) -?\d++ \([\d.]++",
    r"evaluation failed :\(",
    r"no stepcurrent file found",
    r"errors while running ctest",
    # A summary cut to the width of a terminal, before it said anything
    r".{0,20}\.\.\.$",
    # Exceptions that only carry another
    r"unexpected exception when running",
    r"an error occurred when running the .{0,200} pass",
    r"caused by (?:sample|reference|error) input",
    r"process \d++ (?:exited with error code \d++ and exception|terminated with the following)",
    r".{0,200}\(\d++ sub-exceptions?\)$",
    r"importerror while (?:importing test module|loading conftest)",
    r"failed to import test module",
    r"collection failure$",
)
# Each shape holds one of these. Most error messages hold none, and need no pattern.
_HINTS = (
    *("exit", "fail", "error", "non-zero", "returned", "make", "wheel", "success", "..."),
    *("stepcurrent", "exception", "caused by", "terminated with", "incomplete", "remade"),
    *("fatal", "err!", "stopped", "aborting", "problem", "could not"),
)
_WRAPPER_TYPES = ("CalledProcessError", "ChildFailedError", "SystemExit")
_EMPTY_TYPES = (None, "AssertionError", "Exception", "RuntimeError", "Failed")
_LEVEL = r"\W{0,3}?(?:[\w.]{0,80}(?:error|exception): |\[error\] |e: )?"
# A tool's name before a colon, a quotation, or a word with a digit or a path's punctuation in it.
_NAME = r"^[\w.+-]++: |(?<=\w )([\"'`]).*\1|(?<!\S)\S*?(?:[\d/\\_@]|\w[.:]\w)\S*+"
# Maven's reference to its footer, and Cargo's kind of target.
_ASIDE = r"-> \[help \d\]$|\((?:lib|bin|test)\b[^)]{0,80}\)"
_COUNT = r"\b[a-z]++[:=] ?\d++(?! [a-z])|\b\d++ [a-z]++"
_ELSEWHERE = (
    r"(?a)\b(?:see|look|check|review)\b[^.]{0,60}\b(?:above|output|logs?)\b|^\S++ failed[.!]?$"
)
# "Failed to build the graph", "Shader compilation failed": no colon introduces a reason.
_NO_REASON = (
    r"(?i)(?:[\w.]++: ){0,2}+(?!assert|.*\bbecause\b)(?=[^:]{0,200}+$)"
    r"(?:(?:fail(?:ed)? to|unable to|could not|error (?:invoking|running|executing|compiling))\b"
    r"|.*\b(?:failed|crashed|died|exited)\b|.*\b(?:compil\w++|internal) error\W*+$)"
)
# How pytest explains `assert child.returncode == 0`.
_EXIT_STATUS = (
    r"(?m)^assert (?:not |0 == )?(?:-?\d++|<ExitCode\S++ \d>)(?: == (?:0|<ExitCode.OK: 0>))?"
    r"\n.*where .*"
    r"(?:\.(?:exit_?code|return_?code|ret)$|\b(?:call|system|wait)\b)"
)


# A line is judged when it is ranked, and again at several steps of making its finding.
@lru_cache(maxsize=16)
def is_wrapper(message: str | None, error_type: str | None = None) -> bool:
    """Whether an error could stand for any failure."""
    if error_type and error_type.endswith(_WRAPPER_TYPES):
        return True
    if not message:
        return error_type in _EMPTY_TYPES
    line = message.lstrip().partition("\n")[0].rstrip().lower()
    if line.startswith("assert ") and asserts_exit_status(message):
        return True
    if not phrases_in(line, _HINTS):
        return False
    return bool(rx(_SHAPE).match(line)) or _has_only_general_words(line[:1000])


def points_elsewhere(message: str) -> bool:
    """Whether an error names the part that failed, and leaves the reason to earlier output."""
    line = message.lstrip().partition("\n")[0][:1000].lower()
    hinted = "above" in line or "output" in line or " log" in line or " failed" in line
    return hinted and bool(rx(_ELSEWHERE).search(line))


def lacks_reason(message: str) -> bool:
    """Whether an error says what failed and not why, so that a nearby error would say more."""
    return bool(rx(_NO_REASON).match(message.lstrip().partition("\n")[0][:1000]))


def asserts_exit_status(message: str) -> bool:
    """Whether the failed check is that a child process exited with 0."""
    return " where " in message and bool(rx(_EXIT_STATUS).search(message[-3000:]))


def _has_only_general_words(line: str) -> bool:
    line = rx(_NEGATION).sub("build failed", rx(_ASIDE).sub("", line))
    words = _words(line)
    if words.isdisjoint(FAILURE_WORDS):
        return False
    # Without a subject, a name is the code's: "load_method() failed" says where the error is.
    unnamed = line if words.isdisjoint(SUBJECTS) else rx(_NAME).sub(" ", line)
    return _words(unnamed) <= _GENERAL_WORDS or _is_tally(line)


def _is_tally(line: str) -> bool:
    """Whether a line only counts results, as "3 passed, 1 failed" does."""
    counts = rx(_COUNT).findall(line)
    if len(counts) < 2 or _words(" ".join(counts)).isdisjoint(FAILURE_WORDS):
        return False
    return _words(rx(_COUNT).sub(" ", line)) <= _GENERAL_WORDS


def _words(text: str) -> set[str]:
    return set(rx(r"(?<!\w)[^\W\d][\w-]++|0x").findall(text))


_SHAPE = _LEVEL + "(?:" + "|".join(SHAPES) + ")"
_NEGATION = "|".join(NEGATIONS)
_GENERAL_WORDS = FAILURE_WORDS | SUBJECTS | FILLER_WORDS
