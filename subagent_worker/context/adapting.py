"""Rewrites a conversation that cannot be sent as it is.

Thinking is bound to the model and to all that came before it, so any rewrite removes it.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from events.text import abridge
from subagent_worker.model.features import Json
from subagent_worker.model.request import Message, encode, text_block


def adapted(messages: Iterable[Message], keep: int | None, has_system: bool) -> list[Message]:
    """The messages without their thinking.

    With `keep`, only text and calls stay, and no text but the first is longer than that.
    """
    result: list[Message] = []
    for message in messages:
        blocks = [msgspec.json.decode(block) for block in message.content]
        blocks = [block for block in blocks if "thinking" not in block["type"]]
        if keep:
            whole = 0 if result else 1
            blocks[whole:] = _shortened(blocks[whole:], keep)
        content = [Raw(encode(block)) for block in blocks] or [text_block("(left out)")]
        if message.role == "system" and not has_system:
            result[-1].content.extend(content)
        else:
            result.append(Message(message.role, content))
    return result


def _shortened(blocks: list[Json], keep: int) -> list[Json]:
    kept: list[Json] = []
    for block in blocks:
        match block["type"]:
            case "text":
                kept.append({"type": "text", "text": abridge(block["text"], keep)})
            case "tool_result":
                kept.append(block | {"content": _shortened(block["content"], keep)})
            case "tool_use":
                arguments = {name: _short(value, keep) for name, value in block["input"].items()}
                kept.append(block | {"input": arguments})
    return kept


def _short(value: Any, keep: int) -> Any:
    return abridge(value, keep) if isinstance(value, str) else value
