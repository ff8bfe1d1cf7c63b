"""Logs that lag, trickle or cannot be stored."""

import errno
import subprocess
import sys

import pytest

from router.model.errors import NotFoundError, ServiceError
from router.services.github import downloads
from tests.fakes import failed
from tests.services.setting import NAME


def job_with(setting, log):
    return setting.repo.run(setting.repo.open_pr(), {"test": failed(log)}).jobs[0]


def whole(stream):
    return stream.read()


def test_a_log_that_lags_is_read_on_the_second_try(setting):
    job = job_with(setting, "the log")
    setting.github.storage.fail("GET", "", 404)
    assert b"the log" in setting.repository(wait_budget=4).read_log(job.id, whole)


def test_with_no_time_to_wait_a_log_is_missing_only_on_a_later_try(setting):
    job, runtime = job_with(setting, "the log"), setting.runtime(wait_budget=0)
    setting.github.storage.fail("GET", "", 404, times=None)
    for _ in range(2):
        with pytest.raises(ServiceError) as raised:
            runtime.repository(NAME).read_log(job.id, whole)
        assert raised.value.retry_at == setting.clock().timestamp() + downloads.LAG_SECONDS
    setting.clock.advance(downloads.LAG_SECONDS)
    with pytest.raises(NotFoundError):
        runtime.repository(NAME).read_log(job.id, whole)
    assert (len(setting.github.downloads), setting.slept) == (2, [])


def forgiving(stream):
    try:
        return stream.read()
    except Exception:
        return b"a part"


@pytest.mark.parametrize("read", [whole, forgiving])
def test_a_trickle_is_stopped_and_does_not_pass_for_the_log(setting, monkeypatch, read):
    monkeypatch.setattr(downloads, "GRACE_SECONDS", 0.2)
    job = job_with(setting, "x" * 1000)
    setting.github.trickle_download(seconds=0.02)
    with pytest.raises(ServiceError, match="too slow") as raised:
        setting.repository().read_log(job.id, read)
    assert (raised.value.transient, len(setting.github.downloads)) == (True, 1)


def test_a_full_disk_is_not_blamed_on_the_download(setting):
    def read(_stream):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        setting.repository().read_log(job_with(setting, "the log").id, read)


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")
def test_the_command_line_names_a_full_disk():
    command = [sys.executable, "-m", "router", "route", "examples/arm.log"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "the disk is full" in line) == (2, True)
