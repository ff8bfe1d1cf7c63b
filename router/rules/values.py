"""The types that a value in owners.yaml can have.

Every value arrives as the text that was typed, so YAML never turns a handle such as `no` or `007`
into a boolean or a number. Each `read` raises ValueError with the cause and the fix.
"""

import re
from collections.abc import Callable
from datetime import timedelta

from msgspec import Struct

from router.rules.duration import parse_duration

_LOGIN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}"
_HANDLE = rf"{_LOGIN}(?:/[A-Za-z0-9_][A-Za-z0-9_.-]{{0,99}})?"
# An id has a digit in it or is long, which tells it from a name in capitals.
_SLACK_ID = r"(?:(?=[A-Z]*[0-9])[A-Z0-9]{2,20}|[A-Z]{8,20})"
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SWITCH_PATTERN = "^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|YES|NO|ON|OFF)$"


class ValueType(Struct, frozen=True):
    """How one type of value is read, shown in a message and described in the JSON Schema."""

    read: Callable[[str], object]
    example: str
    # What a YAML library makes of the accepted spellings, for the JSON Schema.
    json_types: tuple[str, ...] = ("string", "number", "boolean")
    json_limits: dict[str, object] = {}
    # The key takes a list, or a single value in place of one.
    many: bool = False
    # A regular expression for what separates several values in one string.
    separator: str | None = None
    # The longest list that it takes.
    most: int | None = None


def is_handle(text: str) -> bool:
    return text.startswith("@") and re.fullmatch(_HANDLE, text[1:]) is not None


def _handle(text: str) -> str:
    handle = "@" + text.removeprefix("@")
    if is_handle(handle):
        return handle
    if "@" in handle[1:] and "." in handle:
        raise ValueError(f"'{text}' is an e-mail address, which cannot be mentioned; use the login")
    raise ValueError(f"'{text}' is not a GitHub handle; write a login or org/team")


def _login(text: str) -> str:
    login = text.removeprefix("@")
    if not re.fullmatch(_LOGIN, login.removesuffix("[bot]")):
        raise ValueError(f"'{text}' is not a GitHub login; write one such as \"my-app[bot]\"")
    return login


def _path(text: str) -> str:
    # A backslash is a Windows separator, except where it escapes a space.
    parts = text.replace("\\ ", " ").replace("\\", "/").split("/")
    if text.startswith("!"):
        raise ValueError(f"'{text}': a pattern cannot exclude; give that path to another team")
    if ".." in parts:
        raise ValueError(f"'{text}' has '..' in it; write the path from the repository's root")
    if re.search(r"\{.*,", text):
        raise ValueError(f"'{text}': braces are not expanded; list each path")
    return "/".join(part for part in parts if part not in ("", ".")) or "**"


def _ref(text: str) -> str:
    if text.startswith("!"):
        raise ValueError(f"'{text}': a pattern cannot exclude; list the branches to watch")
    return re.sub("^refs/(heads|tags)/", "", text)


def _channel(text: str) -> str:
    if re.fullmatch(f"[CGD]{_SLACK_ID}", text):
        return text
    if re.fullmatch(r"#?[\w.-]{1,80}", text):
        return "#" + text.removeprefix("#").lower()
    raise ValueError(f"'{text}' is not a Slack channel; write its id (C0123456789) or \"#name\"")


def _mention(text: str) -> str:
    found = re.fullmatch(rf"(?:<?@|<!subteam\^)?([UWS]{_SLACK_ID})>?", text)
    if not found:
        raise ValueError(
            f"'{text}' is not a Slack id, and Slack notifies nobody by name; use the member id "
            "(U0123456789) or the user group's id (S0123456789), copied from its profile"
        )
    return found[1]


def _webhook(text: str) -> str:
    # The message leaves the text out, since it may be the webhook's address.
    if not re.fullmatch(r"[\w.-]{1,50}", text, re.ASCII):
        raise ValueError(
            "`webhook` takes a short name, such as arm. The address is a secret: put it in "
            "DISCORD_WEBHOOKS as name=address, and make a new one if it was ever committed"
        )
    return text


def _discord_id(text: str) -> str:
    if found := re.fullmatch(r"(?:<?@!?)?(&?[0-9]{1,20})>?", text):
        return found[1]
    raise ValueError(
        f"'{text}' is not a Discord id; copy the user's id in Developer Mode, or write a role's "
        'in quotes after an "&", as in "&123456789012345678"'
    )


def _repository(text: str) -> str:
    name = text.removeprefix("https://github.com/").strip("/").removesuffix(".git")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII):
        raise ValueError(f"'{text}' is not a repository; write OWNER/NAME")
    return name


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise ValueError(f"'{text}' is neither true nor false; write one of them")
    return _SWITCHES[text.lower()]


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise ValueError(f"'{text}' is not a count; write a whole number from 1 up")
    return int(text)


def _version(text: str) -> int:
    if text not in ("1", "1.0"):
        raise ValueError(
            f"version '{text}' is unknown; write `version: 1`, or upgrade owner-router"
        )
    return 1


def _duration(text: str) -> timedelta:
    duration = parse_duration(text)
    if duration is None:
        raise ValueError(f"'{text}' is not a duration; write one such as 90m, 24h or 2d")
    return duration


_SEPARATORS = r"[\s,;]+"

NAME = ValueType(str, "dev-infra")
NAMES = ValueType(str, "[one, two]", many=True)
TEAMS = ValueType(str, "[one-team, another]", many=True, separator=r"[\n,]")
WORDS = ValueType(str, "[arm, ethos-u]", many=True)
REFS = ValueType(_ref, '[nightly, "release/*"]', many=True, separator=_SEPARATORS)
PATH = ValueType(_path, "ci/flaky-rules.json")
PATHS = ValueType(_path, "[backends/arm]", many=True, separator=r"\n|,\s")
HANDLES = ValueType(_handle, "[some-user, org/team]", many=True, separator=_SEPARATORS)
LOGINS = ValueType(_login, '["my-app[bot]"]', many=True, separator=_SEPARATORS)
CHANNEL = ValueType(_channel, "C0123456789", ("string",))
MENTIONS = ValueType(_mention, "[U0123456789]", ("string",), many=True, separator=_SEPARATORS)
WEBHOOK = ValueType(_webhook, "arm")
# More than 40 mentions would leave too little of a message's 2,000 characters for the failure.
DISCORD_IDS = ValueType(
    _discord_id,
    '["&123456789012345678"]',
    ("string", "integer"),
    many=True,
    separator=_SEPARATORS,
    most=40,
)
REPOSITORY = ValueType(_repository, "OWNER/NAME", ("string",))
DURATION = ValueType(_duration, "24h", ("string",), {"pattern": "^ *[0-9]"})
SWITCH = ValueType(_switch, "true", ("boolean", "string"), {"pattern": _SWITCH_PATTERN})
COUNT = ValueType(_count, "4", ("integer", "string"), {"minimum": 1, "pattern": "^0*[1-9][0-9]*$"})
VERSION = ValueType(_version, "1", ("integer", "string"), {"enum": [1, "1"]})
