"""Byte streams, reduced to their `read` function."""

import codecs
from collections.abc import Callable, Iterator

from router.parse import limits

# Gives at most that many bytes, and none only at the end.
Read = Callable[[int], bytes]

BLOCK_BYTES = 1 << 18


class Budget:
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
    # A terminal would wait for a second end of input.
    rest = blocks(read) if len(head) == size else iter(())
    return bytes(head), _read_from(bytes(head), rest)


def as_utf8(read: Read, encoding: str) -> Read:
    texts = codecs.iterdecode(blocks(read), encoding, "replace")
    return _read_from(b"", (text.encode() for text in texts))


def _read_from(first: bytes, rest: Iterator[bytes]) -> Read:
    block, offset = first, 0

    def read(size: int) -> bytes:
        nonlocal block, offset
        if offset >= len(block):
            block, offset = next(rest, b""), 0
        offset += size
        # A slice of a whole block is that block, so the usual case copies nothing.
        return block[offset - size : offset]

    return read
