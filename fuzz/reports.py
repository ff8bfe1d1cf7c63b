"""Fuzzes parse_stream with reports, archives and encodings.

    pip install atheris
    python -m fuzz.reports CORPUS_DIR tests/fixtures/runners -max_total_time=600 -timeout=5

The last byte of an input picks how the rest is packed, so that changes reach the content
inside a valid archive as well as the archive itself.
"""

import gzip
import io
import sys
import zipfile

import atheris

with atheris.instrument_imports(include=["router"]):
    import router.parse.archives
    import router.parse.junit  # noqa: F401
    from router.parse import parse_stream


def zipped(data: bytes, method: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("0_job.txt"), data, method)
    return buffer.getvalue()


def damaged(packed: bytes, data: bytes) -> bytes:
    """With the bytes that the first few of `data` choose overwritten, counting from the end."""
    result = bytearray(packed)
    for offset, value in zip(data[:8:2], data[1:8:2], strict=False):
        result[-1 - offset % len(result)] = value
    return bytes(result)


PACKINGS = (
    lambda data: data,
    lambda data: b"<testsuite><testcase name='a'><failure>" + data,
    # CTest's, lit's and twister's reports hold a program's whole output, which is read as a log is.
    lambda data: b"<testsuite><testcase name='a' classname='a' status='fail'><system-out>" + data,
    lambda data: b"<testsuite name='s'><testcase name='a.ll' classname='s.s'><failure>" + data,
    lambda data: b"<testsuite><testcase name='a.b' classname='a.b'><error type='failure'>" + data,
    lambda data: b"<testsuite><testcase name='a'><failure message='Run failed'>" + data,
    lambda data: b"<?xml version='1.0' encoding='" + data,
    lambda data: data.decode(errors="replace").encode("utf-16"),
    lambda data: data.decode(errors="replace").encode("utf-16-be"),
    lambda data: zipped(gzip.compress(data, mtime=0)),
    lambda data: zipped(data.decode(errors="replace").encode("utf-16"), zipfile.ZIP_STORED),
    lambda data: damaged(gzip.compress(data, mtime=0), data),
    lambda data: damaged(zipped(data), data),
)


def read_one(data: bytes) -> None:
    packed = PACKINGS[data[-1] % len(PACKINGS)](data[:-1]) if data else data
    parsed = parse_stream(io.BytesIO(packed), "input")
    for finding in parsed.findings:
        # A lone surrogate could be neither printed nor sent.
        f"{finding.test}{finding.message}".encode()


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_one)
    atheris.Fuzz()
