"""Runs `python -m MODULE` in a fork of a process that has already imported the product.

Importing takes half a second, which is most of a command's time in a test. The command still has
its own process, environment, output and exit status.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        # Each fork imports the main module again, which is pytest's, and this one.
        *("pytest", __name__),
        *(f"router.cli.{command}" for command in ("notify", "replay", "digest", "check")),
        # The commands import these on first use.
        *(f"router.deliver.{chat}.sender" for chat in ("slack", "discord")),
        *("router.reconcile", "router.render.preview", "router.reports.replay"),
        *("router.onboarding.online", "router.onboarding.trial"),
        *("filelock", "netrc", "rich.console", "rich.progress"),
    ]
)


def run_module(module, arguments, environment):
    """Returns what `subprocess.run` would, with the output as text."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _forks.Process(target=_main, args=(module, arguments, environment, outputs))
        process.start()
        process.join()
        texts = [output.read_text("utf-8") for output in outputs]
    return subprocess.CompletedProcess([module, *arguments], process.exitcode, *texts)


def _main(module, arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for number, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), number)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
