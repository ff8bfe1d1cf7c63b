"""Reads files and folders from disk."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from router.model.failure import Parsed, Problem
from router.parse.collection import Member, read_collection
from router.parse.formats import Unreadable, reported
from router.parse.inputs import read_input
from router.parse.streams import UnpackBudget


def parse_path(path: Path, on_progress: Callable[[int], None] | None = None) -> Parsed:
    """Read a file, or all files below a folder. What can't be read becomes a problem.

    `on_progress` is given the number of bytes just read from disk.
    """
    # Unlike its pathlib twin, this does not raise where a parent may not be entered.
    if not os.path.isdir(path):  # noqa: PTH112
        return reported(_read_file(path, on_progress), str(path))
    errors: list[OSError] = []
    members = [
        Member(file.relative_to(path).as_posix(), str(file), partial(_read_file, file, on_progress))
        for file in _files_below(path, errors.append)
    ]
    parsed = reported(read_collection(members), str(path))
    closed = tuple(_unreadable(error, error.filename) for error in errors)
    return Parsed(parsed.findings, closed + parsed.problems)


def _read_file(file: Path, on_progress: Callable[[int], None] | None) -> Parsed | Unreadable:
    def read(size: int) -> bytes:
        block = stream.read(size)
        if on_progress:
            on_progress(len(block))
        return block

    try:
        with file.open("rb") as stream:
            return read_input(read, str(file), UnpackBudget())
    except OSError as error:
        return Parsed(problems=(_unreadable(error, file),))


def _files_below(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if name != ".git")
        files += (Path(parent, name) for name in sorted(names))
    # Opening a pipe would wait for ever. A dangling link is kept, so that it is reported.
    return [file for file in files if os.path.isfile(file) or not os.path.exists(file)]  # noqa: PTH110, PTH113


def _unreadable(error: OSError, path: Path) -> Problem:
    fix = "check the path" if isinstance(error, FileNotFoundError) else "check its permissions"
    return Problem(str(path), f"not readable: {error.strerror or error}; {fix}")
