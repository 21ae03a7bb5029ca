"""Decides whom a typed line is for: the run, its open question, or the agent that explains it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ops.runs.outcome import Json

ASKING = ("?", "\N{FULLWIDTH QUESTION MARK}")
READING_SECONDS = 0.6  # An Enter that comes sooner after a question was not meant for it.


class TypedLine(NamedTuple):
    kind: Literal["say", "ask", "answer"]
    text: str
    question: Json | None = None


@dataclass
class Addressee:
    """A line is an answer only if it was begun while the prompt was that question's."""

    question: Json | None = None
    since: float = 0.0

    def follow(self, question: Json | None, is_typing: bool, now: float) -> None:
        """Turn to the open question, or away from a closed one, unless a line is begun."""
        if not is_typing and _id(question) != _id(self.question):
            self.question, self.since = question, now

    def is_too_soon(self, now: float) -> bool:
        takes_enter = self.question is not None and self.question["topic"] == "confirm"
        return takes_enter and now < self.since + READING_SECONDS

    def read(self, line: str, now: float) -> TypedLine | None:
        """None for a line that means nothing."""
        text = line.strip()
        if text.startswith(ASKING):
            return TypedLine("ask", text[1:].strip())
        if self.question is None:
            return TypedLine("say", text) if text else None
        if not text and self.is_too_soon(now):
            self.since = now  # So a key that is held down never gets through.
        elif not text and self.question["topic"] == "confirm":
            text = "yes"
        return TypedLine("answer", text, self.question) if text else None


def _id(question: Json | None) -> str | None:
    return question["id"] if question else None
