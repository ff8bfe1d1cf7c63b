"""Turns a log's chunks into blocks of whole lines, with no colour and no job prefix."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from router.model.patterns import rx
from router.parse import limits

BLOCK_BYTES = 1 << 20

_CUT = " … ".encode()
# A note that Jenkins hides, colour, a link or Buildkite's timestamp, and a change of character set.
_ESCAPE = (
    rb"\x1b(?:\[(?:8mha:[^\x1b\n]*+|[0-?]*+[ -/]*+[@-~])|[\]_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)"
)
# `gh` and `cat -v` write the escape character out.
_WRITTEN_ESCAPE = rb"\^\[\[[0-?]*+[A-Za-z]"
_HEAD_BYTES = 1000
# `gh run view --log` starts each line with its job and step.
_JOB = rb"(?m)^([^\t\n]{1,500}+)\t[^\t\n]{0,500}+\t\d{4}-\d\d-\d\dT"


def line_blocks(chunks: Iterable[bytes], on_long_line: Callable[[], None]) -> Iterator[bytes]:
    """Yields blocks of whole lines without colour. A long line keeps its head and its tail."""
    partial, length = b"", 0
    for piece in _with_line_feeds(_pieces(chunks)):
        end = piece.rfind(b"\n") + 1
        line_length = length + (piece.find(b"\n") if end else len(piece))
        if length <= limits.LINE_BYTES < line_length:
            on_long_line()
        if end:
            yield _plain(_with_short_lines(partial, piece, end))
            partial, length = _short(memoryview(piece)[end:]), len(piece) - end
        else:
            partial, length = _short(partial + _short(piece)), line_length
    if partial:
        yield _plain(partial + b"\n")


def by_job(blocks: Iterator[bytes]) -> Iterator[tuple[str | None, bytes]]:
    """Pairs each block with the name of its job, if the log is that of a whole run."""
    head = b""
    while len(head) < _HEAD_BYTES and (block := next(blocks, None)) is not None:
        head += block
    prefixed = rx(_JOB).search(head[:_HEAD_BYTES].replace(BOM_UTF8, b""))
    job = prefixed[1] if prefixed else None
    for block in chain([head], blocks):
        if job is None:
            yield None, block
            continue
        block = block.replace(BOM_UTF8, b"")
        start = 0
        while start < len(block):
            other = _next_job(block, start, job)
            end = other.start() if other else len(block)
            if end > start:
                yield job.decode(errors="replace"), _without_prefixes(block[start:end])
            start, job = end, other[1] if other else job


def _next_job(block: bytes, start: int, job: bytes) -> re.Match[bytes] | None:
    return next((found for found in rx(_JOB).finditer(block, start) if found[1] != job), None)


def _without_prefixes(block: bytes) -> bytes:
    prefix = rb"\n[^\t\n]{1,500}+\t[^\t\n]{0,500}+\t"
    return rx(prefix).sub(b"\n", b"\n" + block)[1:]


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Joins small chunks and splits large ones."""
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        for start in range(0, len(chunk), BLOCK_BYTES):
            held.append(chunk[start : start + BLOCK_BYTES])
            size += len(held[-1])
            if size >= BLOCK_BYTES // 4:
                yield b"".join(held)
                held, size = [], 0
    yield b"".join(held)


def _with_line_feeds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Turns each CR, CRLF and CRCRLF (from a twice converted file) into one line feed."""
    held = b""
    for piece in pieces:
        if held or b"\r" in piece:
            piece = held + piece
            held = b"\r" * (piece.endswith(b"\r") + piece.endswith(b"\r\r"))
            piece = _edited(piece.removesuffix(held), b"\r", _without_returns)
        yield piece


def _with_short_lines(partial: bytes, piece: bytes, size: int) -> bytes:
    """Joins the unfinished line `partial` to `piece[:size]`, and shortens each long line."""
    longest = limits.LINE_HEAD_BYTES + limits.LINE_TAIL_BYTES
    copied = piece.index(b"\n")
    view = memoryview(piece)
    parts: list[bytes | memoryview] = [_short(partial + _short(view[:copied]))]
    start = copied + 1
    while start < size:
        end = piece.rfind(b"\n", start, start + longest + 1)
        if end < 0:
            end = piece.index(b"\n", start)
            parts += [view[copied:start], _short(view[start:end])]
            copied = end
        start = end + 1
    return b"".join([*parts, view[copied:size]])


def _short(line: bytes | memoryview) -> bytes:
    if len(line) <= limits.LINE_HEAD_BYTES + limits.LINE_TAIL_BYTES:
        return bytes(line)
    return b"".join([line[: limits.LINE_HEAD_BYTES], _CUT, line[-limits.LINE_TAIL_BYTES :]])


def _plain(block: bytes) -> bytes:
    return _edited(_edited(block, b"\x1b", _without_escapes), b"^", _without_written_escapes)


def _without_returns(lines: bytes) -> bytes:
    return rx(rb"\r(?:\r?\n)?").sub(b"\n", lines)


def _without_escapes(lines: bytes) -> bytes:
    # Actions colours each line of each script, and these need no pattern.
    uncoloured = lines.replace(b"\x1b[36;1m", b"").replace(b"\x1b[0m\n", b"\n")
    return rx(_ESCAPE).sub(b"", lines) if b"\x1b" in uncoloured else uncoloured


def _without_written_escapes(lines: bytes) -> bytes:
    return rx(_WRITTEN_ESCAPE).sub(b"", lines) if b"^[[" in lines else lines


def _edited(block: bytes, byte: bytes, edit: Callable[[bytes], bytes]) -> bytes:
    """Applies `edit` from each occurrence of a byte to the end of its line, or of a later one."""
    # Searching for one byte is much faster than running a pattern over the whole block.
    parts: list[bytes | memoryview] = []
    copied = end = 0
    while (start := block.find(byte, end)) >= 0:
        end = block.find(b"\n", block.rindex(byte, start, start + 2048)) + 1 or len(block)
        lines = block[start:end]
        if (edited := edit(lines)) is not lines:
            parts += [memoryview(block)[copied:start], edited]
            copied = end
    return b"".join([*parts, memoryview(block)[copied:]]) if parts else block
