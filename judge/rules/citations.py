"""Verifies that a judge's evidence is something that it really ran or read."""

import re
from collections.abc import Sequence

from events.forms import Observation

SHORTEST_QUOTE = 8
_QUOTED = re.compile(r"`+([^`]+)`+|\"([^\"\n]+)\"|“([^”\n]+)”")
_LINE_NUMBER = re.compile(r"^\s*\d+[\t:|→] ?", re.MULTILINE)
# Their output is whatever the judge chose, so it shows nothing about the result.
_SELF_MADE = re.compile(r"\s*(echo|printf|true|:)(\s[^;&|`$<]*)?")


def objection(evidence: str, criterion: str, observations: Sequence[Observation]) -> str | None:
    """Why this evidence cannot carry a pass; None if it can."""
    real = [each for each in observations if not _SELF_MADE.fullmatch(each.subject)]
    seen = _squeezed("\n".join(f"{each.subject}\n{_plain(each.output)}" for each in real))
    quotes = [_squeezed("".join(groups)) for groups in _QUOTED.findall(evidence)]
    for quote in quotes:
        parts = [part.strip() for part in re.split(r"\.\.\.|…", quote)]
        if not all(part in seen or part in _squeezed(criterion) for part in parts):
            return f"`{quote[:100]}` is nothing that you ran, read or were shown by a tool"
    said = _squeezed(evidence)
    if not any(_is_cited(each, said, quotes) for each in real):
        return "it names no command that you ran and no file that you read"
    return None


def _is_cited(observation: Observation, said: str, quotes: Sequence[str]) -> bool:
    output = _plain(observation.output)
    lines = [_squeezed(line) for line in output.splitlines()[:2000]]
    long_quotes = [quote for quote in quotes if len(quote) >= SHORTEST_QUOTE]
    if any(line in said for line in lines if len(line) >= SHORTEST_QUOTE):
        return True
    if any(quote in _squeezed(output) for quote in long_quotes):
        return True
    if observation.failed:  # A failure can be the point, but then its output has to be shown.
        return False
    subject = _squeezed(observation.subject).removeprefix("./")
    if any(quote in subject for quote in long_quotes):
        return True
    return len(subject) > 1 and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", said) is not None


def _plain(output: str) -> str:
    return _LINE_NUMBER.sub("", output)


def _squeezed(text: str) -> str:
    return " ".join(text.split())
