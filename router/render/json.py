"""The JSON that scripts read. Fields are only ever added to it."""

import json

import msgspec

from router.model.credentials import own_secrets
from router.model.failure import Failure, Result
from router.model.inert import mask
from router.model.pasting import pasteable

SCHEMA = 1
FIELDS = (
    *("kind", "test", "path", "line", "error_type", "message", "operators", "target", "cause"),
    *("jobs", "verdict", "teams", "cc", "reason", "evidence", "rerun", "raised_at", "omitted"),
)


def render_json(result: Result, **more: object) -> str:
    """The document of the result's failures and problems, with `more` as further top-level keys."""
    secrets = own_secrets()
    failures = [_entry(failure, secrets) for failure in result.failures]
    return json_document(failures=failures, problems=result.problems, **more)


def _entry(failure: Failure, secrets: list[str]) -> dict[str, object]:
    at = failure.raised_at
    raised_at = {"path": at.path, "line": at.line} if at else None
    fields = {name: getattr(failure, name) for name in FIELDS}
    return fields | {
        "jobs": list(map(mask, failure.jobs)),
        "rerun": pasteable(failure.rerun, secrets=secrets),
        "raised_at": raised_at,
    }


def json_document(**fields: object) -> str:
    """A versioned document, with one line for each item of its lists."""
    members = [
        f'"{name}": {_member(value)}' for name, value in {"schema": SCHEMA, **fields}.items()
    ]
    # The Actions runner obeys "##[name]" anywhere in a line. No line here can start with "::".
    return ("{\n  " + ",\n  ".join(members) + "\n}").replace("##[", "#\\u0023[")


# ASCII only, which escapes every control character and survives any terminal's encoding.
_encode = json.JSONEncoder(default=msgspec.to_builtins).encode


def _member(value: object) -> str:
    if isinstance(value, list | tuple) and value:
        return "[\n    " + ",\n    ".join(map(_encode, value)) + "\n  ]"
    return _encode(value)
