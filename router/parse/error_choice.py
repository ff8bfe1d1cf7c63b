"""Chooses the lines that state a program's error, from the end of its ranked output.

Errors come in bursts, and a burst goes from the cause to its echoes. So the last burst is taken,
and its first line leads the message.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from router.model.patterns import rx
from router.parse.ranks import Rank, RankedLine, complains

# An error this many lines before the end still outranks the complaints that follow it.
_NEAR = 25
# Errors belong to one burst if no more lines than this lie between them, advice and details aside.
_GAP = 4
_MESSAGE_LINES = 10
_CONTINUATION_LINES = 5
# What is quoted of output that shows no error.
_PLAIN_LINES = 6
# A tool's note that it fails because it warned.
_STRICT = r"(?i)treated as errors?|too many warnings|warnings? in strict mode"
# A checker's closing count of what it found.
_COUNT = r"(?i)\b[1-9]\d*+ (?:issue|problem|warning)s?\b"


def choose_error(ranked: Sequence[RankedLine]) -> list[RankedLine]:
    """The lines of the error message, with the leading line first. `ranked` is not empty."""
    said = [line for line in ranked if line.rank > Rank.WRAPPER]
    if not said:
        # Of several wrappers the innermost, which comes first, says most.
        return [ranked[0]]
    if strict := _fatal_warnings(said):
        return strict
    last = _last_error(said)
    if last is None:
        return _counted_warnings(ranked) or _closing_lines(ranked)
    by_text: dict[str, RankedLine] = {}
    for line in _message(said, _burst(said, last)):
        by_text.setdefault(line.text, line)
    lines = list(by_text.values())
    return lines if len(lines) <= _MESSAGE_LINES else lines[: _MESSAGE_LINES - 3] + lines[-3:]


def _fatal_warnings(said: Sequence[RankedLine]) -> list[RankedLine]:
    """The warnings and the closing note, if a note such as "treated as errors" ends the output."""
    closing = range(max(0, len(said) - _PLAIN_LINES), len(said))
    note = next((at for at in closing if rx(_STRICT).search(said[at].text)), None)
    if note is None or any(said[at].rank >= Rank.ERROR for at in closing if at > note + 1):
        return []
    causes = [line for line in said[:note] if line.rank is Rank.WARNING or line.rank >= Rank.ERROR]
    lead, *others = [*(_continuation(said, note) or causes[-_CONTINUATION_LINES:]), said[note]]
    return [replace(lead, rank=max(lead.rank, Rank.COMPLAINT)), *others]


def _counted_warnings(ranked: Sequence[RankedLine]) -> list[RankedLine]:
    """The last warnings, ranked as complaints, if a count such as "3 problems" ends the output."""
    if not any(rx(_COUNT).search(line.text) for line in ranked[-_PLAIN_LINES:]):
        return []
    warnings = [line for line in ranked if line.rank is Rank.WARNING][-_CONTINUATION_LINES:]
    return [replace(line, rank=Rank.COMPLAINT) for line in warnings]


def _message(said: Sequence[RankedLine], burst: list[int]) -> Iterator[RankedLine]:
    lead = _lead(said, burst)
    yield from (said[lead], *_continuation(said, lead), *_heading(said, lead))
    # Complaints just before an error often give its reason.
    before = range(max(0, burst[0] - _GAP - 1), burst[0] + 1)
    start = max((at for at in before if said[at].starts_anew), default=before[0])
    for at in range(start, len(said)):
        if said[at].rank >= Rank.COMPLAINT:
            yield from (said[at], *_continuation(said, at))
        elif at == lead - 1 and said[lead].text.endswith("[") and complains(said[at].text):
            # A warning announces a list.
            yield said[at]
    if said[lead].rank is Rank.SIGNAL:
        yield from filter(_is_plain, said[max(start, lead - 1) : lead])
    quiet = all(line.rank < Rank.COMPLAINT for line in said[-_PLAIN_LINES:])
    if said[lead].rank is Rank.COMPLAINT or quiet:
        # The program may have got over this line, so its last words are kept as well.
        yield from filter(_is_plain, said[max(lead, len(said) - 2) :])


def _is_plain(line: RankedLine) -> bool:
    """Whether a line is ordinary. A warning in a message could match a team's `errors`."""
    return line.rank is Rank.ORDINARY


def _last_error(said: Sequence[RankedLine]) -> int | None:
    """The index of the last line of the highest rank near the end, or of an earlier error."""
    near = range(max(0, len(said) - _NEAR), len(said))
    # A command's own complaint outranks the errors of the commands before it.
    for start in reversed([near[0], *(at for at in near if said[at].starts_anew)]):
        rank, best = max((said[at].rank, at) for at in range(start, len(said)))
        if rank >= Rank.COMPLAINT:
            break
    far = max(((said[at].rank, at) for at in range(near[0])), default=(Rank.ORDINARY, 0))
    if far[0] is Rank.OPERATOR and rank is not Rank.OPERATOR and len(said) - far[1] < 5 * _NEAR:
        return far[1]
    if rank >= Rank.COMPLAINT:
        return best
    closes_with_reason = said[-1].rank > Rank.ORDINARY
    return far[1] if far[0] >= Rank.SIGNAL and not closes_with_reason else None


def _burst(said: Sequence[RankedLine], last: int) -> list[int]:
    """The indexes of the nearby lines of the same rank that lead up to `last`, and `last`."""
    burst = [last]
    # Prose with an unhappy word in it is common, so only neighbours count as one complaint.
    gap = _GAP if said[last].rank >= Rank.ERROR else 0
    others = 0
    for at in range(last - 1, -1, -1):
        if said[at + 1].starts_anew or others > gap or burst[-1] - at > _NEAR:
            break
        if said[at].rank is said[last].rank:
            burst.append(at)
            others = 0
        elif not gap or (_is_plain(said[at]) and said[at].indent <= said[last].indent):
            others += 1
    return burst[::-1]


def _lead(said: Sequence[RankedLine], burst: list[int]) -> int:
    """The index of the line that leads a burst's message."""
    first = burst[0]
    if causes := [at for at in burst if said[at].text.startswith(("Caused by: ", "[cause]: "))]:
        return causes[-1]
    before = range(max(0, first - 3), 0 if said[first].starts_anew else first)
    if said[first].rank is Rank.OPERATOR:
        # An exception's own line comes first, even where a later line of it names the operator.
        opening = [at for at in before if said[at].rank >= Rank.ERROR]
        return opening[-1] if opening and said[opening[-1]].text.endswith(":") else first
    if said[first].rank is Rank.SIGNAL and "Aborted" in said[first].text:
        # A program aborts by choice, after it has said why.
        return next((at for at in reversed(before) if said[at].rank is Rank.COMPLAINT), first)
    return first


def _continuation(said: Sequence[RankedLine], at: int) -> list[RankedLine]:
    """The lines that a line introduces, or that are indented below it."""
    head = said[at]
    lines: list[RankedLine] = []
    introduces = head.text.endswith((":", ": [")) or "panicked at " in head.text
    for line in said[at + 1 : at + 1 + _CONTINUATION_LINES]:
        previous = lines[-1] if lines else head
        # An indented list ends where its indentation does.
        belongs = line.indent > head.indent or (introduces and previous.indent <= head.indent)
        if line.starts_anew or line.index > previous.index + 2 or not belongs:
            break
        lines.append(line)
    return lines


def _heading(said: Sequence[RankedLine], at: int) -> list[RankedLine]:
    """The file that a linter names once, above its indented messages."""
    above = (
        line for line in reversed(said[max(0, at - _NEAR) : at]) if line.indent < said[at].indent
    )
    heading = next(above, None)
    return [heading] if heading and rx(r"\S+\.\w++").fullmatch(heading.text) else []


def _closing_lines(ranked: Sequence[RankedLine]) -> list[RankedLine]:
    """The last lines before a wrapper, as the best guess for output that shows no error."""
    said = [line for line in ranked if line.rank > Rank.WRAPPER]
    wrappers = (line for line in ranked[-_NEAR:] if line.index > said[0].index)
    end = next((line.index for line in wrappers if line.rank is Rank.WRAPPER), ranked[-1].index + 1)
    before = [line for line in said if line.index < end][-_PLAIN_LINES:]
    closing = before + [line for line in said[-3:] if line.index > end and _is_plain(line)]
    # A script that ends by telling its reader what to do has said what is wrong.
    # So has one that ends with a line which introduces the last.
    telling = (x for x in before[-2:] if x.rank is Rank.ADVICE or x.text.endswith(":"))
    lead = next(telling, before[-1])
    return [lead, *(line for line in closing if line is not lead)]
