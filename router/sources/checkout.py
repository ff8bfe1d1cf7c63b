"""A repository on disk, under git or not: its rules, its CODEOWNERS and its file list."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from router.attribute import CODEOWNERS_PLACES, CodeOwners
from router.model.errors import RouterError
from router.rules import RuleFile, load_rules
from router.rules.limits import MAX_CODEOWNERS_BYTES, MAX_RULES_BYTES

RULES_PLACES = ("owners.yaml", ".github/owners.yaml")
# A plain folder with more files is a home folder or the like, and gives no file list.
MAX_WALKED_FILES = 300_000

_NOT_SOURCE = frozenset((".git", ".hg", ".svn", ".tox", "node_modules", "__pycache__"))


class LoggedCommit(Struct, frozen=True):
    """A commit in the checkout's history, with its author as .mailmap spells them."""

    sha: str
    name: str
    email: str
    files: tuple[str, ...]


def find_rules(*starts: Path) -> Path:
    """The nearest owners.yaml or .github/owners.yaml, upward from each start in turn."""
    for start in starts:
        for folder in _upward(start):
            for place in RULES_PLACES:
                if (folder / place).is_file():
                    return folder / place
    raise RouterError(
        f"no owners.yaml or .github/owners.yaml in {starts[0].absolute()} or above it.\n"
        "Draft one with `owner-router init`, or name one with --owners FILE."
    )


def checkout_around(folder: Path) -> Path:
    """The git repository that holds a folder, or else the folder itself."""
    folders = _upward(folder)
    plain = folders[0].parent if folders[0].name == ".github" else folders[0]
    return next((above for above in folders if (above / ".git").exists()), plain)


def read_rules(path: Path, root: Path) -> RuleFile:
    whole = _upward(path)[0]
    inside = whole.is_relative_to(root)
    source = whole.relative_to(root).as_posix() if inside else str(path)
    return load_rules(_read(path, MAX_RULES_BYTES), source)


def read_codeowners(root: Path) -> CodeOwners | None:
    for place in CODEOWNERS_PLACES:
        if (root / place).is_file():
            return CodeOwners.parse(_read(root / place, MAX_CODEOWNERS_BYTES), place)
    return None


def list_files(root: Path) -> Iterator[str]:
    """The checkout's files, as POSIX paths from the root. Nothing is read until iteration."""
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    yield from _walk(root) if listed is None else filter(None, listed.split("\0"))


def remote_repository(root: Path) -> str | None:
    """OWNER/NAME of the checkout's remote. In a clone of a fork, `upstream` is the real one."""
    url = _git(root, "remote", "get-url", "upstream") or _git(root, "remote", "get-url", "origin")
    found = re.search(r"github[\w.-]*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url or "", re.ASCII)
    return found[1] if found else None


def pushed_head(root: Path) -> str | None:
    """The id of the commit that is checked out, if a branch of a remote has it."""
    is_pushed = _git(root, "for-each-ref", "--contains=HEAD", "refs/remotes")
    return (_git(root, "rev-parse", "HEAD") or "").strip() if is_pushed else None


def default_branch(root: Path) -> str | None:
    """The remote's default branch, which git notes in a clone."""
    name = _git(root, "symbolic-ref", "refs/remotes/origin/HEAD")
    return name and name.strip().removeprefix("refs/remotes/origin/")


def recent_commits(root: Path, days: int) -> list[LoggedCommit]:
    """The commits in the `days` before the newest one, newest first and without merges."""
    log = ("log", "--no-show-signature")
    if not (newest := _git(root, *log, "-1", "--format=%ct")):
        return []
    since = max(int(newest) - days * 86400, 0)
    # Looking for renames would make a partial clone download the files' contents.
    options = (f"--max-age={since}", "--no-merges", "--no-renames", "--name-only", "-z")
    listed = _git(root, *log, *options, "--format=%x00%x00%H%x00%aN%x00%aE") or ""
    # Only the format puts an empty field before a commit's id.
    records = re.findall(r"\0\0([0-9a-f]{40,64})\0([^\0]*)\0([^\0]*)\0\n?((?:[^\0]+\0)*)", listed)
    return [
        LoggedCommit(sha, name, email, tuple(files.split("\0")[:-1]))
        for sha, name, email, files in records
    ]


def is_shallow(root: Path) -> bool:
    return _git(root, "rev-parse", "--is-shallow-repository") == "true\n"


def _git(root: Path, *arguments: str) -> str | None:
    """What git prints, or None where the folder is no repository or git is missing."""
    if not (root / ".git").exists():
        return None
    import subprocess

    # A repository's own configuration could otherwise name a program for git to start.
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout)


def _upward(start: Path) -> list[Path]:
    """The absolute path and each of its parents, nearest first."""
    # Links are kept: a linked owners.yaml belongs to the checkout that holds the link.
    whole = Path(os.path.normpath(start.absolute()))
    return [whole, *whole.parents]


def _read(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise RouterError(
            f"{path}: {error.strerror}; check the path, or draft the file with `owner-router init`"
        ) from error


def _walk(root: Path) -> list[str]:
    files: list[str] = []
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(f"{root}/{prefix}") as scan:
                entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan]
        except OSError:
            continue
        # A virtual environment, or another project's clone.
        if prefix and (("pyvenv.cfg", False) in entries or (".git", True) in entries):
            continue
        files += [prefix + name for name, is_dir in entries if not is_dir]
        pending += [f"{prefix}{n}/" for n, is_dir in entries if is_dir and n not in _NOT_SOURCE]
        if len(files) > MAX_WALKED_FILES:
            return []
    return files
