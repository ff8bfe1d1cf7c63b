"""Builds inputs, and reads them as the product does."""

import io
import zipfile
from pathlib import Path

from router.parse import parse_stream

RUNNERS = Path(__file__).parents[1] / "fixtures/runners"
LOG = b"FAILED tests/test_cart.py::test_total - ValueError: no caf\xc3\xa9\n"


def parse(data, source="input", **options):
    return parse_stream(
        io.BytesIO(data.encode() if isinstance(data, str) else data), source, **options
    )


def recorded(name):
    """What a real runner wrote, by the script beside it."""
    parsed = parse((RUNNERS / name).read_bytes())
    assert parsed.problems == ()
    return parsed.findings


def by_test(findings):
    named = {finding.test: finding for finding in findings}
    assert len(named) == len(findings)
    return named


def names(parsed):
    return [finding.test for finding in parsed.findings]


def only_problem(parsed):
    [problem] = parsed.problems
    return f"{problem.source}: {problem.message}"


def failing(name, text="", message="it broke"):
    return (
        f'<testcase classname="Cart" name="{name}">'
        f'<failure message="{message}">{text}</failure></testcase>'
    )


def report(*cases):
    return f'<testsuites><testsuite name="shop">{"".join(cases)}</testsuite></testsuites>'


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Trickle:
    """A stream that can't seek, gives a few bytes at a time, and may break at its end."""

    def __init__(self, data, step=7, error=None):
        self.stream, self.step, self.error = io.BytesIO(data), step, error

    def read(self, size):
        block = self.stream.read(min(size, self.step))
        if not block and self.error:
            raise self.error
        return block


def outline(findings):
    """Each test, with its file's name and its message's first line."""
    found = {
        f"flaky {finding.test}" if finding.recovered else finding.test: (
            finding.place and finding.place.path.rpartition("/")[2],
            finding.message and finding.message.partition("\n")[0],
        )
        for finding in findings
    }
    assert len(found) == len(findings)
    return found
