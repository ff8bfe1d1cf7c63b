"""The file in which `setup` saves credentials for the other commands: one NAME='value' a line."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

import click

from router.model.errors import RouterError

PATH_VARIABLE = "OWNER_ROUTER_CREDENTIALS"
MAX_BYTES = 100_000


def saved_path() -> Path:
    """The file's path. The default lies outside any checkout, so that it is never committed."""
    default = Path(click.get_app_dir("owner-router"), "credentials.env")
    return Path(os.environ.get(PATH_VARIABLE) or default)


def use_saved() -> None:
    """Adds the file's variables to the environment, unless that has GitHub credentials already."""
    if os.environ.get("GITHUB_TOKEN") or os.environ.get("GITHUB_APP_ID"):
        return
    if os.environ.get(PATH_VARIABLE) and not os.path.lexists(saved_path()):
        raise RouterError(f"{saved_path()} does not exist. Correct {PATH_VARIABLE}, or unset it.")
    os.environ.update({n: v for n, v in read_saved().items() if not os.environ.get(n)})


def read_saved() -> dict[str, str]:
    path = saved_path()
    saved = {}
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise RouterError(f"{path}: {error.strerror}. Correct that, or {PATH_VARIABLE}.") from None
    if len(data) > MAX_BYTES:
        raise RouterError(f"{path} is too large for credentials. Correct {PATH_VARIABLE}.")
    for number, line in enumerate(data.splitlines(), 1):
        try:
            for entry in shlex.split(line.decode("utf-8-sig"), comments=True):
                name, value = entry.split("=", 1)
                if not name.isidentifier() or "\0" in value:
                    raise ValueError
                saved[name] = value
        except ValueError:
            raise RouterError(f"{path}:{number}: write this line as NAME='value'.") from None
    return saved


def save(variables: Mapping[str, str]) -> None:
    """Replaces the file in one step, with one that only its owner can read."""
    path = saved_path().resolve()
    if path.exists() and not path.is_file():
        raise RouterError(f"{path} is not a regular file. Set {PATH_VARIABLE} to another path.")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.writelines(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        Path(file.name).replace(path)
    except OSError as error:
        raise RouterError(f"{path}: {error.strerror}. Correct that, or {PATH_VARIABLE}.") from None
