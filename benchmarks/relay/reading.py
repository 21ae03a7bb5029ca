"""Turns requests into plain text for a reader who remembers what came before."""

import base64
import hashlib
import json

from ops.testing.request import blocks_of, turns_of


class Reader:
    def __init__(self, image_folder):
        self._image_folder = image_folder
        self._conversations = {}  # The number of its conversation, for each request so far.

    def request(self, request):
        """All of a new conversation. Of a known one, what came after the reader's last reply."""
        turns = turns_of(request.messages)
        last = max((n for n, turn in enumerate(turns) if turn.role == "assistant"), default=0)
        number = self._conversations.get(fingerprint(request, last))
        if number:
            parts = [f"===== Conversation {number} goes on ({request.role}) ====="]
            turns = turns[last + 1 :]
        else:
            number = max(self._conversations.values(), default=0) + 1
            parts = [
                f"===== Conversation {number} is new ({request.role}) =====",
                f"----- system -----\n{request.system}",
                *map(_tool, request.body.get("tools", ())),
            ]
        self._conversations[fingerprint(request)] = number
        return "\n\n".join([*parts, *(self.turn(turn.role, turn.blocks) for turn in turns)])

    def turn(self, role, blocks):
        return f"----- {role} -----\n" + "\n\n".join(map(self._block, blocks))

    def _block(self, block):
        match block:
            case {"type": "text", "text": text}:
                return text
            case {"type": "tool_use", "name": name, "input": arguments}:
                return _json({"name": name, "input": arguments})
            case {"type": "tool_result"}:
                heading = "[tool error]" if block.get("is_error") else "[tool result]"
                return "\n".join([heading, *map(self._block, blocks_of(block.get("content", [])))])
            case {"type": "image", "source": {"media_type": kind, "data": data}}:
                return f"[image: {self._save(base64.b64decode(data), kind)}]"
        return _json(block)

    def _save(self, image, kind):
        name = f"{hashlib.sha256(image).hexdigest()[:12]}.{kind.removeprefix('image/')}"
        (self._image_folder / name).write_bytes(image)
        return self._image_folder / name


def fingerprint(request, turns=None):
    """Of the prompt up to that many turns. Cache marks move each turn, so they are left out."""
    said = [[_unmarked(block) for block in turn.blocks] for turn in turns_of(request.messages)]
    tools = [_unmarked(tool) for tool in request.body.get("tools", ())]
    return hashlib.sha256(json.dumps([request.system, tools, said[:turns]]).encode()).digest()


def _unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def _tool(tool):
    schema = _json(tool.get("input_schema") or _unmarked(tool))
    return f"----- tool: {tool['name']} -----\n{tool.get('description', '')}\ninput: {schema}"


def _json(value):
    return json.dumps(value, ensure_ascii=False)
