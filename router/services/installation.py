"""Where this copy of owner-router was installed from, as its installer recorded it (PEP 610)."""

import re
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct


class Origin(Struct, frozen=True):
    """A commit on GitHub or a local folder. After installing a wheel, all fields are empty."""

    # OWNER/NAME on GitHub.
    repository: str = ""
    commit: str = ""
    folder: Path | None = None


class _DirectUrl(Struct):
    url: str = ""
    vcs_info: dict[str, str] = {}
    dir_info: dict[str, bool] | None = None


def installed_from() -> Origin:
    records = (found.read_text("direct_url.json") for found in distributions(name="owner-router"))
    record = msgspec.json.decode(next(records, None) or "{}", type=_DirectUrl)
    if record.dir_info is not None:
        return Origin(folder=Path(unquote(record.url.removeprefix("file://"))))
    found = re.search(r"[/@]github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", record.url, re.ASCII)
    return Origin(found[1], record.vcs_info.get("commit_id", "")) if found else Origin()


@cache
def manual_url(source: Path = Path(__file__)) -> str | None:
    """The address of this copy's docs folder. A runner keeps an Action under its name and ref."""
    if found := re.search(r"/_actions/([\w.-]+/[\w.-]+)/([\w./-]+)/router/", source.as_posix()):
        return f"https://github.com/{found[1]}/blob/{found[2]}/docs"
    origin = installed_from()
    page = f"https://github.com/{origin.repository}/blob/{origin.commit or 'HEAD'}/docs"
    return page if origin.repository else None
