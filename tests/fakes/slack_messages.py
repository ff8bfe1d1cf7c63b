"""What Slack accepts in a message, and whom a message notifies."""

import json
import re

MAX_BLOCKS = 50
MAX_BLOCKS_JSON = 13_000
_MAX_TEXT = {"section": 3000, "header": 150, "button": 75}
_MAX_ELEMENTS = {"context": 10, "actions": 25}
_BLOCK_TYPES = {"actions", "context", "divider", "header", "image", "rich_text", "section"}
_MENTION = re.compile(r"<(?:@|!subteam\^)(\w+)(?:\|[^>]*)?>|<(!(?:here|channel|everyone))[|>]")
_BARE_BROADCAST = re.compile(r"(?<!\w)@(here|channel|everyone)\b")


def _objects(value):
    """Yield every JSON object within a value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _is_valid(part):
    kind, text = part.get("type"), part.get("text")
    if kind in ("mrkdwn", "plain_text"):
        return isinstance(text, str) and 0 < len(text) <= 3000
    if kind in _MAX_ELEMENTS:
        return 0 < len(part.get("elements", [])) <= _MAX_ELEMENTS[kind]
    if kind not in _MAX_TEXT:
        return True
    fields = part.get("fields", [])
    if text is None:
        fits = kind == "section" and bool(fields)
    else:
        fits = (
            isinstance(text, dict)
            and (kind == "section" or text.get("type") == "plain_text")
            and len(text.get("text", "")) <= _MAX_TEXT[kind]
        )
    return (
        fits
        and len(fields) <= 10
        and all(len(each.get("text", "")) <= 2000 for each in fields)
        and len(part.get("value", "")) <= 2000
    )


def _has_good_ids(parts, key):
    ids = [part[key] for part in parts if key in part]
    return len(set(ids)) == len(ids) and all(len(id) <= 255 for id in ids)


def blocks_error(blocks):
    """Return Slack's error code for these blocks, or None."""
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return "invalid_blocks_format"
    if not (
        len(blocks) <= MAX_BLOCKS
        and all(block.get("type") in _BLOCK_TYPES for block in blocks)
        and all(_is_valid(part) for part in _objects(blocks))
        and _has_good_ids(blocks, "block_id")
        and all(_has_good_ids(block.get("elements", []), "action_id") for block in blocks)
    ):
        return "invalid_blocks"
    size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")))
    return "msg_blocks_too_long" if size > MAX_BLOCKS_JSON else None


def is_metadata(value):
    return (
        isinstance(value, dict)
        and bool(re.fullmatch(r"[\w-]{1,255}", str(value.get("event_type", ""))))
        and isinstance(value.get("event_payload"), dict)
    )


def mentions(text, blocks, link_names):
    """Return the distinct user and group ids, and broadcasts such as "!here", in order.

    Unlike GitHub, Slack honours a mention inside code. Markup that is not `verbatim` also turns
    a bare "@here" into a broadcast.
    """
    sources = [(text, link_names)] + [
        (part["text"], not part.get("verbatim"))
        for part in _objects(blocks)
        if part.get("type") == "mrkdwn"
    ]
    ids = []
    for markup, parsed in sources:
        markup = _BARE_BROADCAST.sub(r"<!\1>", markup) if parsed else markup
        ids += [id or broadcast for id, broadcast in _MENTION.findall(markup)]
    return list(dict.fromkeys(ids))
