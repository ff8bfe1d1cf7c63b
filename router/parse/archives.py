"""Reads gzip and zip as streams, within a budget."""

import gzip
import zipfile
import zlib
from functools import partial
from tempfile import SpooledTemporaryFile
from types import SimpleNamespace
from typing import IO, Protocol, cast

from router.model.failure import Parsed, Problem
from router.parse import limits
from router.parse.collection import Member, read_collection
from router.parse.formats import Unreadable
from router.parse.streams import Read, UnpackBudget, blocks

# OSError is left out: it comes from the stream underneath, and the caller may retry that.
_GZIP_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error)
# RuntimeError covers zipfile's NotImplementedError; a bad offset gives any of the last three.
_ZIP_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    RuntimeError,
    ValueError,
    OverflowError,
    OSError,
)
_ENTRY_SIGNATURE = b"PK\x01\x02"
_ENCRYPTED = 0x1
_IN_MEMORY_BYTES = 8 << 20

_TOO_BIG = (
    f"unpacks to more than {limits.UNPACKED_BYTES >> 30} GiB, and the rest was not read; "
    "unpack it first"
)
_TOO_MANY = f"has more than {limits.ARCHIVE_ENTRIES:,} entries and was not read; unpack it first"


class ReadInput(Protocol):
    def __call__(
        self, read: Read, source: str, budget: UnpackBudget, *, failed: bool
    ) -> Parsed | Unreadable: ...


class _Unpacking:
    """A stream that ends early at damage or at the budget, so that what came before is kept."""

    def __init__(
        self, read: Read, budget: UnpackBudget, damage: tuple[type[Exception], ...]
    ) -> None:
        self._read, self._budget, self._damage = read, budget, damage
        self.fault: str | None = None

    def read(self, size: int) -> bytes:
        block = bytearray()
        try:
            # A read that meets damage returns nothing, so small reads lose the least.
            while not self.fault and len(block) < size and (step := self._read(size - len(block))):
                block += step
                self._budget.bytes -= len(step)
                if self._budget.bytes < 0:
                    self.fault = _TOO_BIG
        except self._damage as error:
            self.fault = _damaged(error)
        return bytes(block)

    def outcome(self, inner: Parsed | Unreadable, source: str) -> Parsed | Unreadable:
        if self.fault is None:
            return inner
        kept = inner if isinstance(inner, Parsed) else Parsed()
        return Parsed(kept.findings, (Problem(source, self.fault), *kept.problems))


def read_gzip(
    read: Read, source: str, budget: UnpackBudget, read_input: ReadInput, *, failed: bool
) -> Parsed | Unreadable:
    with gzip.GzipFile(fileobj=cast(IO[bytes], SimpleNamespace(read=read)), mode="rb") as packed:
        stream = _Unpacking(packed.read1, budget, _GZIP_DAMAGE)
        return stream.outcome(read_input(stream.read, source, budget, failed=failed), source)


def read_zip(
    read: Read, source: str, budget: UnpackBudget, read_input: ReadInput, *, failed: bool
) -> Parsed | Unreadable:
    def read_entry(entry: zipfile.ZipInfo, name: str) -> Parsed | Unreadable:
        if budget.bytes < 0:
            return Parsed()  # The entry that spent the budget has reported the problem.
        # zipfile unpacks the other methods with no bound on memory.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return Unreadable("is not packed with deflate; unpack the archive first", True)
        if entry.flag_bits & _ENCRYPTED:
            return Unreadable("is encrypted; unpack the archive first", True)
        try:
            packed = cast(zipfile.ZipExtFile, archive.open(entry))
        except _ZIP_DAMAGE as error:
            return Unreadable(_damaged(error), True)
        with packed:
            stream = _Unpacking(packed.read1, budget, _ZIP_DAMAGE)
            # Of several logs, there is no telling which one failed.
            inner = read_input(stream.read, name, budget, failed=failed and len(entries) == 1)
            return stream.outcome(inner, name)

    # A zip's index is at its end, and the stream may not be able to seek.
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
        for block in blocks(read):
            copy.write(block)
            # Counted here because zipfile loads the whole index into memory.
            if block.count(_ENTRY_SIGNATURE) > budget.entries:
                return Unreadable(_TOO_MANY, True)
            budget.entries -= block.count(_ENTRY_SIGNATURE)
        try:
            archive = zipfile.ZipFile(copy)
        except _ZIP_DAMAGE as error:
            return Unreadable(_damaged(error), True)
        with archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            members = []
            for entry in entries:
                name = f"{source}/{entry.filename}"
                members.append(Member(entry.filename, name, partial(read_entry, entry, name)))
            return read_collection(members)


def _damaged(error: Exception) -> str:
    return f"is cut off or damaged ({error}), so failures may be missing; download it again"
