"""Evaluates the part of GitHub's expression language that the example workflow uses."""

import json
import re

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|[A-Za-z_][\w.\[\]-]*|\d+|&&|\|\||[=!]=|[!(),>])")
_LITERALS = {"true": True, "false": False, "null": None}


def text(value):
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _folded(value):
    """GitHub compares strings in any letter case."""
    return value.lower() if isinstance(value, str) else value


def _contains(whole, part):
    if isinstance(whole, list):
        return _folded(part) in map(_folded, whole)
    return _folded(text(part)) in _folded(text(whole))


def _is_true(value):
    return value not in (None, False, 0, "")


_FUNCTIONS = {
    "contains": _contains,
    "startsWith": lambda whole, part: text(whole).lower().startswith(text(part).lower()),
    "fromJSON": json.loads,
    "toJSON": json.dumps,
}
# The loosest binding comes first.
_OPERATORS = [
    {"||": lambda a, b: a if _is_true(a) else b},
    {"&&": lambda a, b: b if _is_true(a) else a},
    {"==": lambda a, b: _folded(a) == _folded(b), "!=": lambda a, b: _folded(a) != _folded(b)},
    {">": lambda a, b: (a or 0) > (b or 0)},
]


def holds(condition, context):
    """The value of an `if:`."""
    return _is_true(evaluate(condition, context))


def expand(template, context):
    """A value with each `${{ }}` filled in."""
    return re.sub(r"\$\{\{(.*?)\}\}", lambda m: text(evaluate(m[1], context)), text(template))


def evaluate(expression, context):
    assert not _TOKEN.sub("", expression).strip(), f"not understood: {expression}"
    tokens = [None, *reversed(_TOKEN.findall(expression))]
    value = _binary(tokens, context)
    assert tokens == [None], f"not understood: {expression}"
    return value


def _binary(tokens, context, level=0):
    if level == len(_OPERATORS):
        return _operand(tokens, context)
    value = _binary(tokens, context, level + 1)
    while tokens[-1] in _OPERATORS[level]:
        operator = _OPERATORS[level][tokens.pop()]
        value = operator(value, _binary(tokens, context, level + 1))
    return value


def _operand(tokens, context):
    token = tokens.pop()
    if token == "!":
        return not _is_true(_operand(tokens, context))
    if token == "(":
        value = _binary(tokens, context)
        assert tokens.pop() == ")"
        return value
    if token in _FUNCTIONS:
        arguments = []
        while tokens.pop() != ")":
            arguments.append(_binary(tokens, context))
        return _FUNCTIONS[token](*arguments)
    if token.startswith("'"):
        return token[1:-1].replace("''", "'")
    if token.isdigit():
        return int(token)
    if token in _LITERALS:
        return _LITERALS[token]
    first, *names = re.split(r"\.|(?=\[)", token)
    value = context[first]
    for name in names:
        if isinstance(value, list):
            value = {f"[{index}]": item for index, item in enumerate(value)}
        value = value.get(name) if isinstance(value, dict) else None
    return value
