"""Makes findings, so that all readers agree on messages, operators and causes."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind, Place
from router.model.inert import ELLIPSIS, mask, shorten
from router.model.patterns import rx
from router.parse import limits
from router.parse.allowance import count_finding
from router.parse.cause import cause_of
from router.parse.error_choice import choose_error
from router.parse.headline import error_first
from router.parse.native import assertion_place
from router.parse.operators import operator_errors, operators_in, target_in
from router.parse.ranks import Rank, rank_lines
from router.parse.wrappers import asserts_exit_status, is_wrapper, lacks_reason, points_elsewhere

# The runtime logs what went wrong, and hands its caller only a code or a signal.
_CODE = r"0x:?[0-9a-f]{1,2}\b"
_CODE_WORDS = ("crashed", "Aborted", "SIGABRT", "Error::", "ailed to load", "ailed to exec")
# A message is masked with this many more characters, so that a cut never splits a token.
_MASK_MARGIN = 400
# The end of the nearby output is searched first, and then more of it.
_CONTEXT_LINES = (60, 200)
# A number that should have been 0 is an exit status, if a child's error was printed.
_NOT_ZERO = (
    r"(?:assert )?[-\d\[\], ]++[=!]= [0\[\], ]++(?::|$)|(?:assert )?0 [=!]= -?\d++$"
    r"|.*(?:\breturned|(?:exit|return)[ _]?code\W++)(?:was |is )? ?-?\d"
)
_CONTAINER_ID = r"\b[0-9a-f]{64}\b"


class Error(Struct, frozen=True):
    """An error as a reader extracted it, before it is masked, shortened and given a cause."""

    message: str | None
    error_type: str | None = None
    # Outermost first.
    frames: tuple[Place, ...] = ()
    # Nearby output that may name the operator or the real error.
    context: str = ""


def finding(
    kind: Kind,
    error: Error,
    *,
    test: str | None = None,
    runner: str | None = None,
    place: Place | None = None,
    module: str | None = None,
    recovered: bool = False,
    excerpt: Sequence[str] = (),
) -> Finding:
    count_finding()
    runs_operators = kind in (Kind.TEST, Kind.ERROR)
    if runs_operators and error.message and "\n" in error.message:
        error = replace(error, message=error_first(error.message.strip()))
    if runs_operators and error.context:
        error = _with_context(error)
    text = (error.message or "").strip()[: limits.MESSAGE_CHARS + _MASK_MARGIN]
    # The stack of an interpreter that native code aborted ends above the assertion.
    lacks_frame = not error.frames or "Python error: Aborted" in text
    asserted = assertion_place(text) if runs_operators and lacks_frame else None
    error_type = error.error_type and mask(error.error_type)
    message, operators, target, cause, generic = _describe(text, error_type, runs_operators)
    return Finding(
        kind=kind,
        cause=cause,
        message=message,
        error_type=error_type,
        test=test and shorten(mask(test), limits.TEST_ID_CHARS),
        runner=runner,
        place=place,
        module=module and mask(module),
        frames=_bounded((*error.frames, asserted) if asserted else error.frames),
        excerpt=_excerpt(excerpt, message or "") if excerpt and not error.frames else (),
        operators=operators,
        target=target,
        generic=generic,
        recovered=recovered,
    )


def with_timeout(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A timed-out job's failed tests, builds and lints, and a timeout in place of the rest."""
    kept = [f for f in findings if f.test or f.kind in (Kind.BUILD, Kind.LINT)]
    return (*kept, finding(Kind.TIMEOUT, Error("The job exceeded its maximum execution time.")))


def needs_context(message: str) -> bool:
    """Whether an error gives only a code or a signal, or points to the output before it."""
    return _gives_only_a_code(message) or points_elsewhere(message)


def _gives_only_a_code(message: str) -> bool:
    return any(word in message for word in _CODE_WORDS) or bool(rx(_CODE).search(message))


def _with_context(error: Error) -> Error:
    """Adds the errors in the nearby output to a message that says too little."""
    message = (error.message or "")[: limits.MESSAGE_CHARS].strip()
    wrapper = is_wrapper(message, error.error_type)
    context = error.context[-limits.CONTEXT_CHARS :]
    # pytest says where a number came from, if that was a call such as len().
    may_be_status = "Traceback (most" in context or " where " not in message
    is_status = may_be_status and rx(_NOT_ZERO).match(message)
    vague = is_status or lacks_reason(message)
    if not wrapper and (not (vague or needs_context(message)) or operators_in(message)):
        return error
    lines = list({name: line for line, name in operator_errors(context)}.values())
    # A bare `assert`, and a message that was cut short, are the error even so.
    guessed = not lines and bool(message) and not message.endswith("...")
    if guessed:
        searches = (_error_lines(context, message, count) for count in _CONTEXT_LINES)
        lines = next(filter(None, searches), [])
    if not lines:
        return error
    if wrapper:
        return Error("\n".join(lines), None, error.frames)
    if points_elsewhere(message) or (guessed and "Aborted" in message):
        return Error("\n".join([*lines, message]), None, error.frames)
    if vague and not _gives_only_a_code(message):
        # Both are hashed, since the output's error may be one that every test prints.
        typed = f"{error.error_type}: {message}" if error.error_type else message
        headline, *rest = typed.split("\n")
        return Error("\n".join([f"{lines[0]} ({headline})", *lines[1:], *rest]), None, error.frames)
    return Error("\n".join([message, *lines]), error.error_type, error.frames)


def _error_lines(context: str, message: str, count: int) -> list[str]:
    headline = message.partition("\n")[0]
    lines = context.rsplit("\n", count)[-count:]
    ranked = rank_lines([line for line in lines if headline not in line])
    chosen = choose_error(ranked) if ranked else []
    least = Rank.COMPLAINT if asserts_exit_status(message) else Rank.ERROR
    return [line.text for line in chosen] if chosen and chosen[0].rank >= least else []


def _without_closing_wrappers(text: str) -> str:
    """Drops closing lines such as "exit status 1", which the program's caller printed."""
    lines = text.split("\n")
    while len(lines) > 1 and "exit" in lines[-1] and is_wrapper(lines[-1]):
        lines.pop()
    return "\n".join(lines).rstrip()


@lru_cache(maxsize=256)
def _describe(
    text: str, error_type: str | None, runs_operators: bool
) -> tuple[str | None, tuple[str, ...], str | None, str, bool]:
    message = shorten(mask(_without_closing_wrappers(text)), limits.MESSAGE_CHARS)
    typed = f"{error_type}: {message}" if error_type else message
    operators = operators_in(typed) if runs_operators else ()
    target = target_in(message) if runs_operators else None
    cause = cause_of(error_type, message, operators)
    generic = is_wrapper(message, error_type)
    if generic:
        message = rx(_CONTAINER_ID).sub(ELLIPSIS, message)
    return message or None, operators, target, cause, generic


def _excerpt(lines: Sequence[str], message: str) -> tuple[str, ...]:
    """The lines to quote, masked and shortened. Empty if they would only repeat the message."""
    # They are masked as one text, since a private key spans lines.
    whole = "\n".join(line[: limits.EXCERPT_LINE_CHARS + _MASK_MARGIN] for line in lines)
    kept = list(filter(str.strip, mask(whole).split("\n")))[: limits.EXCERPT_LINES]
    headline = message.partition("\n")[0]
    if all(line.strip() in message or (headline and headline in line) for line in kept):
        return ()
    return tuple(shorten(line, limits.EXCERPT_LINE_CHARS) for line in kept)


def _bounded(frames: tuple[Place, ...]) -> tuple[Place, ...]:
    """Drops the middle of a long stack, since the test and the fault are near its ends."""
    half = limits.FRAMES // 2
    return frames if len(frames) <= limits.FRAMES else frames[:half] + frames[-half:]
