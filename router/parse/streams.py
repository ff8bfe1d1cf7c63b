"""Byte streams, reduced to their `read` function."""

import codecs
from collections.abc import Callable, Iterator
from io import BytesIO

from router.parse import limits

# Gives at most that many bytes, and none only at the end.
Read = Callable[[int], bytes]

BLOCK_BYTES = 1 << 18


class UnpackBudget:
    """What one input, with all the archives inside it, may still unpack to."""

    def __init__(self) -> None:
        self.bytes = limits.UNPACKED_BYTES
        self.entries = limits.ARCHIVE_ENTRIES


def blocks(read: Read) -> Iterator[bytes]:
    while block := read(BLOCK_BYTES):
        yield block


def peek(read: Read, size: int) -> tuple[bytes, Read]:
    """The first `size` bytes, however they trickle in, and the stream from its start."""
    head = bytearray()
    while len(head) < size and (block := read(size - len(head))):
        head += block
    start = BytesIO(head)
    # A short head is the whole input, and a terminal would wait for a second end of input.
    return bytes(head), start.read if len(head) < size else lambda n: start.read(n) or read(n)


def as_utf8(read: Read, encoding: str) -> Read:
    """The same text in UTF-8, a block at a time whatever size is asked for."""
    texts = codecs.iterdecode(blocks(read), encoding, "replace")
    return lambda _: next(texts, "").encode()
