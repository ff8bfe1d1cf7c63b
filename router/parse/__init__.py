"""Turns logs and test reports, however they are packed, into findings."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from router.model import Parsed


def parse_stream(stream: BinaryIO, source: str, *, failed: bool = False) -> Parsed:
    from router.parse import inputs

    return inputs.parse_stream(stream, source, failed=failed)


def parse_path(path: Path, on_progress: Callable[[int], None] | None = None) -> Parsed:
    from router.parse import paths

    return paths.parse_path(path, on_progress)
