"""The lock between the command line's processes."""

import subprocess
import sys

import pytest

from router.model.errors import ServiceError
from router.services import locks

HOLDER = """
import os, sys
from router.reconcile import Runtime
with Runtime(environment=os.environ, send=True).lock("stack"):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_lock_keeps_out_other_processes_until_its_holder_is_killed(
    setting, monkeypatch, tmp_path
):
    monkeypatch.setattr(locks, "BUDGET_SECONDS", 0.1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name, value in setting.environment.items():
        monkeypatch.setenv(name, value)
    command, runtime = [sys.executable, "-c", HOLDER], setting.runtime()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(ServiceError) as raised, runtime.lock("stack"):
            pass
        assert raised.value.transient
        with runtime.lock("another"), setting.runtime(send=False).lock("stack"):
            pass
        holder.kill()
    with runtime.lock("stack"):
        pass
