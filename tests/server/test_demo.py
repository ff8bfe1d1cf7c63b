import subprocess
import sys

import pytest

from tests.server.harness import DEADLINE_SECONDS, ROOT

pytestmark = pytest.mark.slow


def test_the_demo_turns_a_signed_event_into_pings():
    command = [sys.executable, "-m", "examples.serve_demo", "--once"]
    done = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=DEADLINE_SECONDS
    )
    assert done.returncode == 0, done.stderr
    for expected in (
        "202 queued",
        "notifies @arm-owner and @xnnpack-owner",
        "quantized_decomposed.quantize_per_tensor.default",
        "in #xnnpack",
        "200 repeated",
        "Flaky tests",
        "main is red since",
        "Status page: http://127.0.0.1:",
    ):
        assert expected in done.stdout
