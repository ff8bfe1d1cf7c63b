import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest

from router.parse import limits, parse_path, parse_stream
from tests.inputs.samples import LOG, Trickle, failing, names, only_problem, parse, report, zipped

TEST = "tests/test_cart.py::test_total"
REPORT = report(failing("total", message="no café")).encode()
NOISE = random.Random(0).randbytes(5000)
PACKINGS = {
    "plain": lambda data: data,
    "gzip": gzip.compress,
    "gzip in two members": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "zip": lambda data: zipped({"a": data}),
    "gzip in zip in zip": lambda data: zipped({"a": zipped({"b": gzip.compress(data)})}),
}


def tarred(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        entry = tarfile.TarInfo("job.log")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("data", [LOG, REPORT], ids=["log", "report"])
def test_packing_and_encoding_change_nothing(data, encoding, packing):
    stream = Trickle(PACKINGS[packing](data.decode().encode(encoding)))
    parsed = parse_stream(stream, "input")
    assert parsed == parse(data)
    assert [finding.message for finding in parsed.findings] == ["no café"]


@pytest.mark.parametrize(
    "stray", [b"\xff\xc3\x00\x01", b"\0" * 9000, b"\0", b"<stdin>", b'{"a": 1}']
)
def test_an_odd_first_line_leaves_a_log_a_log(stray):
    assert names(parse(stray + b"\n" + LOG)) == [TEST]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_broken_download_is_raised_so_that_it_can_be_retried(packing):
    stream = Trickle(PACKINGS[packing](LOG)[:-5], error=ConnectionResetError())
    with pytest.raises(ConnectionResetError):
        parse_stream(stream, "input")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (NOISE, "binary"),
        (b"\0" * 100_000, "binary"),
        (b"\x1c\0\0\0ET12" + NOISE, "binary"),
        (lzma.compress(LOG), "xz; unpack it"),
        (bz2.compress(LOG), "bzip2"),
        (tarred(LOG), "tar"),
        (gzip.compress(tarred(LOG)), "tar"),
        (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML page"),
        (b'{"message": "Not Found", "status": "404"}\n', "JSON"),
        (b'{"jobs": [' + b'{"id": 1},' * 9000 + b"0]}", "JSON"),
        (b'<?xml version="1.0"?><Error><Code>BlobNotFound</Code></Error>', "no <testsuite>"),
        (b'<test-run failed="1"><test-suite/></test-run>', "NUnit"),
        (zipped({}), "holds no log"),
        (zipped({"model.bin": NOISE}), "holds no log"),
        (zipped({"a.log": LOG})[:-30], "cut off or damaged"),
        (zipped({"a.log": LOG}, zipfile.ZIP_BZIP2), "not packed with deflate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_or_report_is_named_with_its_cause(data, cause):
    parsed = parse(data, failed=True)
    assert cause in only_problem(parsed)
    assert parsed.findings == ()


def test_a_cut_off_gzip_keeps_what_came_before():
    parsed = parse(gzip.compress(LOG + NOISE.hex().encode())[:-900])
    assert names(parsed) == [TEST]
    assert "cut off" in only_problem(parsed)


def test_a_damaged_entry_is_named_and_the_others_are_read():
    data = zipped({"a.log": b"all is well\n", "b.log": LOG}, zipfile.ZIP_STORED)
    parsed = parse(data.replace(b"is well", b"is lost"), "logs.zip")
    assert names(parsed) == [TEST]
    assert only_problem(parsed).startswith("logs.zip/a.log: is cut off or damaged")


def test_an_uncompressed_zip_that_starts_with_a_utf16_log_is_read_whole():
    files = {"a.log": ("all is well\n" * 200).encode("utf-16"), "b.log": LOG, "c.xml": REPORT}
    parsed = parse(zipped(files, zipfile.ZIP_STORED))
    assert (names(parsed), parsed.problems) == ([TEST, "Cart::total"], ())


def test_a_runs_logs_name_the_jobs_and_steps_are_not_read_twice():
    files = {
        "0_unit _ linux.txt": LOG,
        "unit _ linux/3_Run tests.txt": LOG,
        "unit _ linux/system.txt": b"Waiting for a runner\n",
        "only steps/2_Run tests.txt": LOG,
    }
    assert [f.job for f in parse(zipped(files)).findings] == ["unit / linux", "only steps"]


def test_a_numbered_file_among_others_names_no_job():
    parsed = parse(zipped({"1_first.txt": LOG, "report.xml": REPORT}))
    assert [finding.job for finding in parsed.findings] == [None, None]


def test_a_failed_job_does_not_make_each_of_several_logs_fail():
    quiet = b"the till would not open\n"
    assert len(parse(zipped({"a": quiet}), failed=True).findings) == 1
    assert parse(zipped({"a": quiet, "b": quiet}), failed=True).findings == ()


def test_a_folder_is_read_at_any_depth_passing_over_other_files(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    files = {"a/b/job": LOG, "r.xml": REPORT, "core": NOISE, "pom.xml": b"<project><a/></project>"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    progress = []
    parsed = parse_path(tmp_path, progress.append)
    assert (names(parsed), parsed.problems) == (["Cart::total", TEST], ())
    assert sum(progress) == sum(map(len, files.values()))


@pytest.mark.parametrize("content", [b"", b"No space", NOISE, b"<testsuite><testc", b"<TestRun/>"])
def test_an_unreadable_report_is_named_and_the_others_are_read(tmp_path, content):
    (tmp_path / "bad.xml").write_bytes(content)
    (tmp_path / "good.xml").write_bytes(REPORT)
    parsed = parse_path(tmp_path)
    assert names(parsed) == ["Cart::total"]
    assert only_problem(parsed).startswith(str(tmp_path / "bad.xml"))


def test_a_missing_file_and_an_empty_folder_are_problems(tmp_path):
    assert "No such file" in only_problem(parse_path(tmp_path / "job.log"))
    assert "holds no log" in only_problem(parse_path(tmp_path))


@pytest.mark.parametrize("packing", ["gzip", "gzip in zip in zip"])
def test_unpacking_stops_at_the_limit_and_keeps_what_was_found(monkeypatch, packing):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    parsed = parse(PACKINGS[packing](LOG + b"filler\n" * 900_000 + LOG.replace(b"total", b"late")))
    assert names(parsed) == [TEST]
    assert "unpacks to more than" in only_problem(parsed)


def test_too_many_entries_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 2)
    assert "entries" in only_problem(parse(zipped(dict.fromkeys("abc", LOG))))


def test_archives_nest_up_to_the_limit():
    data = LOG
    for _ in range(limits.ARCHIVE_NESTING):
        data = gzip.compress(data)
    assert names(parse(data)) == [TEST]
    assert "archives deep" in only_problem(parse(gzip.compress(data)))


def test_a_plain_log_loads_no_xml_or_archive_reader():
    program = (
        "import sys; from router.parse import parse_stream; parse_stream(sys.stdin.buffer, '-');"
        "print({'lxml', 'router.parse.archives'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], input=LOG).strip() == b"set()"
