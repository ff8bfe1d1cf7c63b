"""pytest's node ids, as its progress lines and its summary print them."""

from router.model.patterns import rx

_PATH = r"(?:[A-Za-z]:)?[^\s:\[]++"
# Up to the parameters, which may hold anything.
_BASE = rf"{_PATH}(?<=\w)(?:::[^\s:\[]++)*+"
# A folder, or an item that a plugin collects, may have spaces in its name.
_SPACED = r"([^:\[]{1,500}+(?<=\w)::(?:(?! - ).){1,500}+)(?: - (.*))?$"
_WORD = r"(PASSED|FAILED|ERROR|RERUN|SUBFAIL(?:ED)?)"
_SUBTEST = r"(?:(?<=SUBFAIL)|(?<=SUBFAILED))(?: ?\[.{0,300}?\])?(?: ?\(.{0,300}?\))?"
# PyTorch adds a duration, and xdist a worker and a percentage.
_WORD_FIRST = (
    rf"(?:\[gw\d++\] ?(?:\[[ \d%/]++\] )?)?{_WORD}(?:{_SUBTEST})? (?:\[[\d.]++s\] )?(?={_PATH})"
)
_WORD_AFTER = rf" (?:\(')?{_WORD}(?=$|[ '(\[])"
# So many closing brackets are tried as the end of the parameters. No real id has more.
_MOST_BRACKETS = 20


def word_first(line: str, *, in_summary: bool = False) -> tuple[str, str, str] | None:
    """The outcome, id and message in "FAILED id - message"."""
    if "\u2013" in line and " - " not in line:
        # An editor or a chat may have made a dash of the hyphen in a pasted line.
        line = rx(r" \u2013 (?=[\w.]++: |assert )").sub(" - ", line, 1)
    found = rx(_WORD_FIRST).match(line)
    split = found and split_id(line[found.end() :].rstrip(), " - ")
    if not found or not split:
        return None
    test, rest = split
    if rest and not rest.startswith(" - "):
        spaced = rx(_SPACED).match(line, found.end()) if in_summary else None
        return (found[1], spaced[1], spaced[2] or "") if spaced else None
    if not (in_summary or "::" in test or test.endswith(".py")):
        return None
    return found[1], test, rest[3:]


def word_after(line: str) -> tuple[str, str] | None:
    """The outcome and id in "id FAILED [ 50%]"."""
    split = split_id(line, " ") if "::" in line else None
    found = split and "::" in split[0] and rx(_WORD_AFTER).search(split[1])
    return (found[1], split[0]) if split and found else None


def started(line: str) -> str | None:
    """The id with which a verbose run begins a test's line."""
    split = split_id(line, " ") if ".py::" in line else None
    return split[0] if split and ".py::" in split[0] else None


def split_id(text: str, separator: str) -> tuple[str, str] | None:
    """Splits `text` into its leading id and the rest. `separator` marks where parameters end."""
    found = rx(_BASE).match(text)
    if not found:
        return None
    end = found.end()
    if text.startswith("[", end):
        end = _end_of_parameters(text, end, separator)
    # pytest 3 had a node for the instance of a class.
    return text[:end].replace("::()::", "::"), text[end:]


def title_of(test: str) -> str:
    """The title of a test's section in the report: "Class.test[1]" for "a.py::Class::test[1]"."""
    base, bracket, parameters = test.partition("[")
    return (base.partition("::")[2].replace("::", ".") or base) + bracket + parameters


def id_of(path: str, title: str) -> str:
    base, bracket, parameters = title.partition("[")
    return f"{path}::{base.replace('.', '::')}{bracket}{parameters}"


def path_of(test: str) -> str:
    return test.partition("::")[0]


def _end_of_parameters(text: str, start: int, separator: str) -> int:
    ends: list[int] = []
    at = start
    while len(ends) < _MOST_BRACKETS and (at := text.find("]" + separator, at) + 1):
        if text.count("[", start, at) == text.count("]", start, at):
            return at
        ends.append(at)
    if text.endswith("]") and text.count("[", start) == text.count("]", start) and not ends:
        return len(text)
    if ends:
        return ends[0]
    return text.index(" - ", start) if " - " in text[start:] else len(text)
