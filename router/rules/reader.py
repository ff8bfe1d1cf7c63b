"""Turns the YAML tree into records, following the annotations in the schema."""

import re
from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct

from router.rules.document import Mapping, Node, Scalar, Sequence, text_of
from router.rules.forms import Form
from router.rules.limits import MAX_VALUE_LENGTH
from router.rules.report import Report
from router.rules.schema import Key, Rules, Slack, Team, keys_of, required_keys

Record = TypeVar("Record", bound=Struct)
# Keys from the top, then the value for an item of a list: ("teams", "arm", "paths", "backends/arm")
Trail = tuple[str, ...]

# What other tools call these keys.
_SYNONYMS = {
    **dict.fromkeys(("owners", "owner", "members", "users", "reviewers", "notify"), "cc"),
    **dict.fromkeys(("files", "folders", "dirs", "directories"), "paths"),
    "default": "fallback",
    "repo": "repository",
}
_HOMES = {Rules: "at the top level", Team: "inside a team", Slack: "under `slack:`"}


class Reader:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.lines: dict[Trail, int] = {}

    def record(self, record: type[Record], node: Node, trail: Trail = ()) -> Record | None:
        """None where the record cannot be made; the report then says why."""
        keys = keys_of(record)
        errors_before = len(self._report.errors)
        values = {}
        for name, line, child in self._entries(node, trail, f"keys such as {_some(keys)}"):
            if name not in keys:
                self._unknown_key(name, line, record, child)
            elif (value := self._value(keys[name], child, (*trail, name))) is not None:
                values[name] = value
        missing = [name for name in required_keys(record) if name not in values]
        if missing and len(self._report.errors) == errors_before:
            self._report.error(node.line, f"`{trail[-1]}` has no `{missing[0]}`; add it")
        return None if missing else record(**values)

    def _entries(self, node: Node, trail: Trail, holds: str) -> Iterator[tuple[str, int, Node]]:
        if not isinstance(node, Mapping):
            if text_of(node) != "":
                what = f"`{trail[-1]}`" if trail else "the file"
                found = "a list" if isinstance(node, Sequence) else f"'{text_of(node)}'"
                self._report.error(
                    node.line, f"{what} is {found}; it must hold {holds}, as `name: value` lines"
                )
            return
        seen: dict[str, int] = {}
        for key, value in node.pairs:
            name = text_of(key)
            if not name or not name.isprintable() or len(name) > 100:
                self._report.error(key.line, "not a usable name; write a short, plain one")
                continue
            if name.lower() in seen:
                what = "team" if trail == ("teams",) else "key"
                self._report.error(
                    key.line,
                    f"{what} '{name}' is given twice, first on line {seen[name.lower()]}; "
                    "join the two, or rename one",
                )
            seen.setdefault(name.lower(), key.line)
            self.lines[(*trail, name)] = key.line
            yield name, key.line, value

    def _unknown_key(self, name: str, line: int, record: type[Struct], value: Node) -> None:
        keys = keys_of(record)
        homes = [home for other, home in _HOMES.items() if name in keys_of(other)]
        if _SYNONYMS.get(name) in keys:
            fix = f"did you mean '{_SYNONYMS[name]}'?"
        elif homes:
            fix = f"it belongs {homes[0]}, so check its indentation"
        elif close := self._report.nearest(name, keys):
            fix = f"did you mean '{close}'?"
        elif isinstance(value, Mapping) and record is not Slack:
            fix = "if it is a team, indent it one level under `teams:`"
        else:
            fix = f"the keys here are {', '.join(keys)}"
        self._report.error(line, f"unknown key '{name}'; {fix}")

    def _value(self, key: Key, node: Node, trail: Trail) -> object:
        if text_of(node) == "":
            return None
        if isinstance(key.form, Form):
            read = self._list if key.form.many else self._single
            return read(key.form, node, trail)
        if key.named:
            entries = self._entries(node, trail, "each team under its name")
            return {
                name: self.record(key.form, child, (*trail, name)) for name, _, child in entries
            }
        if key.short_for and isinstance(node, Scalar):
            node = Mapping(node.line, 1, ((Scalar(node.line, 1, key.short_for), node),))
        return self.record(key.form, node, trail)

    def _list(self, form: Form, node: Node, trail: Trail) -> tuple[object, ...]:
        values: dict[object, None] = {}
        for item in _items(node, form.separator):
            if (value := self._single(form, item, trail)) is not None:
                values[value] = None
                self.lines.setdefault((*trail, str(value)), item.line)
        return tuple(values)

    def _single(self, form: Form, node: Node, trail: Trail) -> object:
        try:
            return form.read(_checked_text(node, form, trail[-1]))
        except ValueError as error:
            self._report.error(node.line, str(error))
            return None


def _items(node: Node, separator: str | None) -> Iterator[Node]:
    """A list's items. Lists inside it, which aliases make, are flattened."""
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, Sequence):
            pending += reversed(item.items)
        elif isinstance(item, Scalar):
            parts = re.split(separator or "\n", item.text)
            wrapped = item.wrapped and len(parts) == 1
            yield from (Scalar(item.line, 1, p.strip(), wrapped) for p in parts if p.strip())
        else:
            yield item


def _checked_text(node: Node, form: Form, name: str) -> str:
    if isinstance(node, Mapping):
        raise ValueError(
            f"`{name}` cannot hold `key: value` pairs; write `{name}: {form.example}`, "
            "and put a value that has ': ' in it in quotes"
        )
    if not isinstance(node, Scalar):
        raise ValueError(f"`{name}` takes one value, not a list; write `{name}: {form.example}`")
    if node.wrapped and form.many:
        raise ValueError(
            f"YAML joins these lines into '{node.text}'; start each with `- `, aligned"
        )
    if len(node.text) > MAX_VALUE_LENGTH:
        raise ValueError(f"a value of `{name}` is over {MAX_VALUE_LENGTH:,} characters; shorten it")
    if "\ufffd" in node.text:
        raise ValueError(f"a value of `{name}` is not valid UTF-8; save the file as UTF-8")
    if not node.text.isprintable():
        raise ValueError(
            f"{node.text!r} has an invisible character in it; retype it, with / for any backslash"
        )
    if node.text[0] in "\u201c\u201d\u2018\u2019":
        raise ValueError(f"{node.text} is in curly quotes; use straight ones")
    return node.text


def _some(keys: dict[str, Key]) -> str:
    return " and ".join(f"`{name}`" for name in ("teams", "paths", "cc", "channel") if name in keys)
