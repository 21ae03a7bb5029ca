"""What a reader of an agent's conversation must believe to be in its files.

The model plans by this, and the audit holds the product to it. It reads only the conversation.
"""

import re
from collections import Counter
from typing import NamedTuple

_COMMAND = re.compile(r"echo (\w+ \d+) >> (\w+)")
_LEFT_NOTHING = re.compile("has left nothing in your files|yours have none of its effects")
_GONE = re.compile(r"<files-rebuilt>[^<]*?are there:\n(.*?)\nWhat they did", re.DOTALL)
_NOTED = re.compile(r"^Made (\w+ \d+) in (\w+) by (.*)$", re.MULTILINE)


class Effect(NamedTuple):
    """A line that one call adds to a file: a step of the work, and a serial that no other has."""

    line: str
    path: str
    call: str  # As a message about lost files would name it.

    @classmethod
    def of(cls, tool, arguments):
        if tool == "bash":
            command = arguments["command"]
            return cls(*_COMMAND.search(command).groups(), f"bash {command}")
        path = arguments["path"]
        return cls(arguments["new"].splitlines()[0], path, f"edit {path}")

    @property
    def step(self):
        return self.line.split()[0]


class Ledger:
    """`blocks` are a conversation's, in the API's form."""

    def __init__(self, blocks):
        self.effects = []  # In the order in which they were made.
        self.doubted = set()  # Those of them whose calls failed. A look at the file settles it.
        self.failures = Counter()  # By step.
        self.told_gone = 0
        self._calls = {}
        for block in blocks:
            match block["type"]:
                case "tool_use":
                    self._calls[block["id"]] = block
                case "tool_result":
                    text = "\n".join(part["text"] for part in block["content"])
                    self._finish(self._calls[block["tool_use_id"]], text, block.get("is_error"))
                case "text":
                    self._read(block["text"])

    def note(self):
        """For a handoff. The next conversation's ledger starts from it."""
        lines = (f"Made {each.line} in {each.path} by {each.call}" for each in self.effects)
        return "\n".join(["So far:", *lines, "Go on."])

    def _finish(self, call, result, failed):
        if call["name"] == "read":
            self._look(call["input"]["path"], result)
        elif call["name"] in ("bash", "edit") and not _LEFT_NOTHING.search(result):
            self.effects.append(effect := Effect.of(call["name"], call["input"]))
            if failed:
                self.doubted.add(effect)

    def _look(self, path, content):
        for effect in [each for each in self.doubted if each.path == path]:
            self.doubted.remove(effect)
            if not re.search(rf"\b{effect.line}\b", content):
                self.effects.remove(effect)
                self.failures[effect.step] += 1

    def _read(self, text):
        self.effects += map(Effect._make, _NOTED.findall(text))
        for calls in _GONE.findall(text):
            for call in calls.splitlines():
                self._forget(call)

    def _forget(self, call):
        """Of several calls with this name, the latest is meant: all earlier ones are there."""
        if named := [each for each in self.effects if each.call == call]:
            self.effects.remove(named[-1])
            self.doubted.discard(named[-1])
            self.told_gone += 1
