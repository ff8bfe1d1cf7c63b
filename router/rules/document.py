"""Reads YAML into a bounded tree of text that remembers its lines."""

import re
from collections.abc import Iterator

import yaml
from msgspec import Struct

from router.rules.diagnostics import ErrorList
from router.rules.limits import MAX_RULES_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES
from router.rules.text import lines_of

# YAML's parser stops at the first value that starts with an unquoted "@". Every "@" is replaced by
# this private-use character while parsing, so that one run reports them all.
_AT = "\ue040"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BARE_CHANNEL = r"^([^#]*\b(slack|channel): +)(#[\w.-]+)"
_SYNTAX_FIXES = {
    "alphabetic or numeric": "put a value that starts with * or & in quotes",
    "mapping values": "check the indentation, and put a value that holds ': ' in quotes",
    "expected ','": "close the bracket, and put a value that holds [ ] { } or # in quotes",
    "expected ':'": "write `key: value`, with a space after the colon",
    "nesting depth": f"it is nested more than {MAX_YAML_DEPTH} deep, so flatten it",
    "end of stream": "close the quote",
    "escape": "use / in paths, or single quotes",
    "cannot start any token": "put the value in quotes",
}


class Node(Struct, frozen=True):
    line: int


class Scalar(Node, frozen=True):
    # Empty where no value was given.
    text: str
    # True if the value is unquoted and spans several lines, which YAML joins with spaces.
    wrapped: bool = False


class Sequence(Node, frozen=True):
    items: tuple[Node, ...]


class Mapping(Node, frozen=True):
    pairs: tuple[tuple[Node, Node], ...]


def read_document(data: bytes, errors: ErrorList) -> Node:
    """Parses the file into a tree of nodes.

    An error that leaves the rest readable is added to `errors`. Any other raises InvalidRulesError
    with all the errors so far.
    """
    if len(data) > MAX_RULES_BYTES:
        raise errors.fatal(1, f"larger than {MAX_RULES_BYTES:,} bytes; is this the right file?")
    text = "\n".join(_without_slips(lines_of(data), errors)).replace("@", _AT)
    try:
        return _Composer(text, errors).document()
    except yaml.MarkedYAMLError as error:
        errors.add(*_syntax_error(error))
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        errors.add(line, f"control character {error.character:#04x}; save the file as plain text")
    except UnicodeError:
        errors.add(1, "a tag or escape is not valid text; remove it")
    raise errors.exception()


def _without_slips(lines: list[str], errors: ErrorList) -> Iterator[str]:
    """Yields the lines, having reported and mended the slips that YAML misreads or explains badly.

    These are tabs, Markdown code fences and an unquoted #channel. Tabs in the indentation raise.
    """
    tabbed = False
    for number, line in enumerate(lines, 1):
        if _has_content(line) and "\t" in line[: _indent(line)]:
            errors.add(number, "indented with a tab, which YAML forbids; use spaces")
            tabbed = True
        if line.startswith("```"):
            errors.add(number, "a Markdown code fence is not YAML; remove this line")
            line = ""
        found = re.match(_BARE_CHANNEL, line) if " #" in line else None
        if found and not (found[2] == "slack" and _opens_block(lines, number)):
            errors.add(
                number, f'YAML reads {found[3]} as a comment; put it in quotes: "{found[3]}"'
            )
            line = f'{found[1]}"{found[3]}"{line[found.end() :]}'
        yield line.replace("\t", " ").rstrip()
    if tabbed:
        raise errors.exception()


def _has_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _opens_block(lines: list[str], number: int) -> bool:
    """Whether the first line with content after line `number` is indented further."""
    following = (lines[index] for index in range(number, len(lines)))
    return _indent(next(filter(_has_content, following), "")) > _indent(lines[number - 1])


def _syntax_error(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    """The line to mend, and a message with the likely fix."""
    problem = (error.problem or "").replace(_AT, "@")
    fixes = (fix for sign, fix in _SYNTAX_FIXES.items() if sign in problem)
    fix = next(fixes, "check the indentation, brackets and quotes")
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    start = error.context_mark.line + 1 if error.context_mark else line
    # An open bracket or quote is noticed lines later; the place to mend is where it starts.
    if "block" not in (error.context or ""):
        line = start
    return line, f"not valid YAML ({problem}); {fix}"


class _Composer:
    """Builds nodes from the parser's events.

    `yaml.compose` would do this, but it refuses an anchor that is defined twice, which YAML
    allows. It also accepts an alias inside its own anchor, and cannot stop at a limit.
    """

    def __init__(self, text: str, errors: ErrorList) -> None:
        self._events = yaml.parse(text, Loader=_LOADER)
        self._errors = errors
        # Each anchor's node, and how many values an alias to it stands for.
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        roots = (root for event in starts if text_of(root := self._node(event, depth=0)) != "")
        first = next(roots, Scalar(1, ""))
        if second := next(roots, None):
            message = "a second YAML document; remove the `---` line"
            raise self._errors.fatal(second.line, message)
        return first

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line)
        if (tag := getattr(event, "tag", None)) and not tag.endswith((":str", ":seq", ":map")):
            self._errors.add(line, f"YAML reads {tag} as a tag; remove it or put it in quotes")
        before = self._values
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, line)
        else:
            node = self._collection(event, line, depth)
        if event.anchor and re.fullmatch("[0-9]{15,}", event.anchor):
            role = f"&{event.anchor}"
            self._errors.add(line, f'YAML reads {role} as an anchor; put it in quotes: "{role}"')
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before
        return node

    def _alias(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            message = f'YAML reads *{name} as an alias, and no &{name} is above; write "*{name}"'
            raise self._errors.fatal(line, message)
        node, values = self._anchors[name]
        self._values += values
        return node

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Node:
        text = event.value.replace(_AT, "@").strip()
        if not event.style and text.startswith("@"):
            message = f'a YAML value cannot start with @; put it in quotes, "{text}", or drop the @'
            self._errors.add(line, message)
        # A long string can hold a whole list, so it counts as several values.
        self._values += len(text) // 16
        if event.style:
            return Scalar(line, text)
        wrapped = bool(event.end_mark and event.end_mark.line >= line)
        return Scalar(line, "" if text in ("~", "null") else text, wrapped)

    def _collection(self, start: yaml.NodeEvent, line: int, depth: int) -> Node:
        if depth >= MAX_YAML_DEPTH:
            raise self._errors.fatal(line, f"nested more than {MAX_YAML_DEPTH} deep; flatten it")
        items = []
        while isinstance(event := next(self._events), yaml.NodeEvent):
            items.append(self._node(event, depth + 1))
            if self._values > MAX_YAML_VALUES:
                message = f"more than {MAX_YAML_VALUES:,} values once aliases are written out"
                raise self._errors.fatal(line, f"{message}; do not nest aliases")
        if isinstance(start, yaml.SequenceStartEvent):
            return Sequence(line, tuple(items))
        return Mapping(line, _merged(list(zip(items[::2], items[1::2], strict=True))))


def _merged(pairs: list[tuple[Node, Node]]) -> tuple[tuple[Node, Node], ...]:
    """Apply YAML's `<<: *defaults`: the mapping's own keys win, then the earlier source."""
    own, inherited = [], []
    for key, value in pairs:
        sources = value.items if isinstance(value, Sequence) else (value,)
        mappings = [source for source in sources if isinstance(source, Mapping)]
        if text_of(key) == "<<" and len(mappings) == len(sources):
            inherited += [pair for mapping in mappings for pair in mapping.pairs]
        else:
            own.append((key, value))
    taken = {text_of(key) for key, _ in own}
    for key, value in inherited:
        if text_of(key) not in taken:
            taken.add(text_of(key))
            own.append((key, value))
    return tuple(own)


def text_of(node: Node) -> str | None:
    return node.text if isinstance(node, Scalar) else None
