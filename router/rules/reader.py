"""Turns the YAML tree into records, following the annotations in the schema."""

import re
from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct

from router.rules.diagnostics import ErrorList
from router.rules.document import Mapping, Node, Scalar, Sequence, text_of
from router.rules.limits import MAX_VALUE_LENGTH
from router.rules.schema import Escalation, Key, Rules, SlackSettings, Team, keys_of, required_keys
from router.rules.values import ValueType

Record = TypeVar("Record", bound=Struct)
# The keys that lead to a value. A list item ends in its text: ("teams", "arm", "tests", "tosa").
KeyPath = tuple[str, ...]

# What other tools call these keys.
_SYNONYMS = {
    **dict.fromkeys(("owners", "owner", "members", "users", "reviewers", "notify"), "cc"),
    **dict.fromkeys(("files", "folders", "dirs", "directories"), "paths"),
    "default": "fallback",
    "repo": "repository",
}
_LEVELS = {Rules: "at the top level", Team: "inside a team", SlackSettings: "under `slack:`"}


class RecordBuilder:
    """Builds the schema's records, and notes the line of each key and list item."""

    def __init__(self, errors: ErrorList) -> None:
        self._errors = errors
        self.lines: dict[KeyPath, int] = {}

    def record(self, record: type[Record], node: Node, where: KeyPath = ()) -> Record | None:
        """The record that a mapping describes, or None if a required key has no valid value."""
        keys = keys_of(record)
        errors_before = len(self._errors.found)
        values = {}
        for name, line, child in self._entries(node, where, f"keys such as {_example_keys(keys)}"):
            if name not in keys:
                self._unknown_key(name, line, record, child)
            elif (value := self._value(keys[name], child, (*where, name))) is not None:
                values[name] = value
        missing = [name for name in required_keys(record) if name not in values]
        if missing and len(self._errors.found) == errors_before:
            self._errors.add(node.line, f"`{where[-1]}` has no `{missing[0]}`; add it")
        return None if missing else record(**values)

    def _entries(self, node: Node, where: KeyPath, holds: str) -> Iterator[tuple[str, int, Node]]:
        """Yields a mapping's keys with their lines and values, and reports bad or repeated keys.

        `holds` says what the mapping should hold, for the error where the node is no mapping.
        """
        if not isinstance(node, Mapping):
            if text_of(node) != "":
                what = f"`{where[-1]}`" if where else "the file"
                found = "a list" if isinstance(node, Sequence) else f"'{text_of(node)}'"
                self._errors.add(
                    node.line, f"{what} is {found}; it must hold {holds}, as `name: value` lines"
                )
            return
        seen: dict[str, int] = {}
        for key, value in node.pairs:
            name = text_of(key)
            if not name or not name.isprintable() or len(name) > 100:
                self._errors.add(key.line, "not a usable name; write a short, plain one")
                continue
            if name.lower() in seen:
                what = "team" if where == ("teams",) else "key"
                self._errors.add(
                    key.line,
                    f"{what} '{name}' is given twice, first on line {seen[name.lower()]}; "
                    "join the two, or rename one",
                )
            seen.setdefault(name.lower(), key.line)
            self.lines[(*where, name)] = key.line
            yield name, key.line, value

    def _unknown_key(self, name: str, line: int, record: type[Struct], value: Node) -> None:
        keys = keys_of(record)
        levels = [level for other, level in _LEVELS.items() if name in keys_of(other)]
        if _SYNONYMS.get(name) in keys:
            fix = f"did you mean '{_SYNONYMS[name]}'?"
        elif levels:
            fix = f"it belongs {levels[0]}, so check its indentation"
        elif close := self._errors.nearest(name, keys):
            fix = f"did you mean '{close}'?"
        elif isinstance(value, Mapping) and record in (Rules, Team, Escalation):
            fix = "if it is a team, indent it one level under `teams:`"
        else:
            fix = f"the keys here are {', '.join(keys)}"
        self._errors.add(line, f"unknown key '{name}'; {fix}")

    def _value(self, key: Key, node: Node, where: KeyPath) -> object:
        if text_of(node) == "":
            return None
        if isinstance(key.kind, ValueType):
            read = self._list if key.kind.many else self._single
            return read(key.kind, node, where)
        if key.named:
            entries = self._entries(node, where, "each team under its name")
            return {
                name: self.record(key.kind, child, (*where, name)) for name, _, child in entries
            }
        if key.short_for and isinstance(node, Scalar):
            node = Mapping(node.line, ((Scalar(node.line, key.short_for), node),))
        return self.record(key.kind, node, where)

    def _list(self, kind: ValueType, node: Node, where: KeyPath) -> tuple[object, ...]:
        values: dict[object, None] = {}
        for item in _items(node, kind.separator):
            if (value := self._single(kind, item, where)) is not None:
                values[value] = None
                self.lines.setdefault((*where, str(value)), item.line)
        if kind.most and len(values) > kind.most:
            self._errors.add(node.line, f"`{where[-1]}` is too long; list at most {kind.most}")
        return tuple(values)

    def _single(self, kind: ValueType, node: Node, where: KeyPath) -> object:
        try:
            return kind.read(_checked_text(node, kind, where[-1]))
        except ValueError as error:
            self._errors.add(node.line, str(error))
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
            yield from (Scalar(item.line, p.strip(), wrapped) for p in parts if p.strip())
        else:
            yield item


def _checked_text(node: Node, kind: ValueType, name: str) -> str:
    """A scalar's text. Raises ValueError for any other node, and for text that was mistyped."""
    if isinstance(node, Mapping):
        raise ValueError(
            f"`{name}` cannot hold `key: value` pairs; write `{name}: {kind.example}`, "
            "and put a value that has ': ' in it in quotes"
        )
    if not isinstance(node, Scalar):
        raise ValueError(f"`{name}` takes one value, not a list; write `{name}: {kind.example}`")
    if node.wrapped and kind.many:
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


def _example_keys(keys: dict[str, Key]) -> str:
    return " and ".join(f"`{name}`" for name in ("teams", "paths", "cc", "channel") if name in keys)
