"""The JSON Schema of owners.yaml, for editors.

python -m router.rules.json_schema > owners.schema.json
"""

import json

from msgspec import Struct

from router.rules.forms import Form
from router.rules.schema import Key, Rules, keys_of, required_keys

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
    if isinstance(key.form, Form):
        return _form(key.form, optional=optional)
    types = ["object", "null", "string"] if key.short_for else ["object", "null"]
    schema = {**_record(key.form), "type": types}
    return {"type": types, "additionalProperties": schema} if key.named else schema


def _form(form: Form, *, optional: bool) -> Schema:
    types = [*form.json_types, "null"] if optional else list(form.json_types)
    if form.many:
        # An alias can put a list in a list.
        return {"type": ["array", *types], "items": {"type": [*types, "array"]}}
    return {"type": types, **dict(form.json_limits)}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
