"""Reads what a player typed as the blocks of a model's reply."""

import json
import re

from benchmarks.relay.folder import RelayError
from ops.testing import call

FORMAT = (
    'A reply is text, tool calls, or text and then tool calls. A call is {"name": "TOOL", '
    '"input": {...}}, and starts a line. Several may follow each other, or stand in a JSON list, '
    "where a string is text."
)


def parse(typed):
    start = re.search(r"^[ \t]*[\[{]", typed, re.MULTILINE)
    split = start.start() if start else len(typed)
    items = [typed[:split], *_json_items(typed, split)]
    blocks = [_block(item) for item in items if not (isinstance(item, str) and not item.strip())]
    if not blocks:
        raise _refused("The reply is empty.")
    try:
        json.dumps(blocks, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise _refused("The reply is not valid Unicode.") from None
    return blocks


def _json_items(typed, position):
    # Not strict, so a long command may have real line breaks in its string.
    decoder = json.JSONDecoder(strict=False)
    while rest := typed[position:].lstrip():
        try:
            value, position = decoder.raw_decode(typed, len(typed) - len(rest))
        except json.JSONDecodeError as error:
            near = typed[max(0, error.pos - 30) : error.pos + 30]
            raise _refused(f"Bad JSON: {error}, near {near!r}.") from None
        yield from value if isinstance(value, list) else [value]


def _block(item):
    match item:
        case str():
            return {"type": "text", "text": item.strip()}
        case {"name": str(name), "input": dict(arguments)} if name:
            return call(name, **arguments)
    raise _refused(f"{json.dumps(item)[:100]} is neither text nor a tool call.")


def _refused(why):
    return RelayError(f"{why} Nothing was sent, and the request still waits.\n{FORMAT}")
