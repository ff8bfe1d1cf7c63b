"""The JSON Schema of owners.yaml, for editors.

python -m router.rules.json_schema > owners.schema.json
"""

import json

from msgspec import Struct

from router.rules.schema import Key, Rules, keys_of, required_keys
from router.rules.values import ValueType

Schema = dict[str, object]


def json_schema() -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "owners.yaml",
        "description": "Which team hears about which CI failure.",
        **_record(Rules),
    }


def _record(record: type[Struct]) -> Schema:
    required = required_keys(record)
    properties = {
        name: {"description": key.description, **_key(key, optional=name not in required)}
        for name, key in keys_of(record).items()
    }
    schema: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


def _key(key: Key, *, optional: bool) -> Schema:
    if isinstance(key.kind, ValueType):
        return _value(key.kind, optional=optional)
    types = ["object", "null", "string"] if key.short_for else ["object", "null"]
    schema = {**_record(key.kind), "type": types}
    return {"type": types, "additionalProperties": schema} if key.named else schema


def _value(kind: ValueType, *, optional: bool) -> Schema:
    types = [*kind.json_types, "null"] if optional else list(kind.json_types)
    if kind.many:
        # An alias can put a list in a list.
        return {"type": ["array", *types], "items": {"type": [*types, "array"]}}
    return {"type": types, **kind.json_limits}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
