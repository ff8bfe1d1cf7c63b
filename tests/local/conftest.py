import os
import subprocess

import pytest
from click.testing import CliRunner

from router.cli import cli
from tests.attribute.repository import CODEOWNERS, FILES, RULES


class Folder:
    """The working directory, as a checkout."""

    def __init__(self, path):
        self.path = path

    def write(self, name, text=""):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def touch(self, *names):
        for name in names:
            self.write(name)

    def git(self, *arguments, **environment):
        options = {"cwd": self.path, "env": os.environ | environment, "capture_output": True}
        subprocess.run(["git", *arguments], check=True, **options)

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(cli, arguments, input=stdin, catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path)


@pytest.fixture
def checkout(folder):
    folder.touch(*FILES)
    folder.write("owners.yaml", RULES)
    folder.write("CODEOWNERS", CODEOWNERS)
    return folder
