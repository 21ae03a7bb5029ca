"""Verifies that a judge's evidence is something that it really ran or read."""

import re
from collections.abc import Sequence

from msgspec import Struct

SHORTEST_QUOTE = 8
_QUOTED = re.compile(r"`+([^`]+)`+|\"([^\"\n]+)\"|“([^”\n]+)”")
_LINE_NUMBER = re.compile(r"^\s*\d+[\t:|→] ?", re.MULTILINE)
# These commands print whatever the judge chose, so their output is no evidence.
_SELF_MADE = re.compile(r"\s*(echo|printf|true|:)(\s[^;&|`$<]*)?")


class Observation(Struct, frozen=True):
    """Something that an agent really ran or read, and what came back."""

    subject: str
    output: str
    failed: bool = False


def evidence_problem(
    evidence: str, criterion: str, observations: Sequence[Observation]
) -> str | None:
    """Why this evidence does not support a pass, or None if it does."""
    real = [each for each in observations if not _SELF_MADE.fullmatch(each.subject)]
    seen = _one_line("\n".join(f"{each.subject}\n{_unnumbered(each.output)}" for each in real))
    quotes = [_one_line("".join(groups)) for groups in _QUOTED.findall(evidence)]
    for quote in quotes:
        parts = [part.strip() for part in re.split(r"\.\.\.|…", quote)]
        if not all(part in seen or part in _one_line(criterion) for part in parts):
            return f"`{quote[:100]}` is nothing that you ran, read or were shown by a tool"
    said = _one_line(evidence)
    if not any(_is_cited(each, said, quotes) for each in real):
        return "it names no command that you ran and no file that you read"
    return None


def _is_cited(observation: Observation, said: str, quotes: Sequence[str]) -> bool:
    output = _unnumbered(observation.output)
    lines = [_one_line(line) for line in output.splitlines()[:2000]]
    long_quotes = [quote for quote in quotes if len(quote) >= SHORTEST_QUOTE]
    if any(line in said for line in lines if len(line) >= SHORTEST_QUOTE):
        return True
    if any(quote in _one_line(output) for quote in long_quotes):
        return True
    if observation.failed:  # A failed command counts only if its output is quoted.
        return False
    subject = _one_line(observation.subject).removeprefix("./")
    if any(quote in subject for quote in long_quotes):
        return True
    return len(subject) > 1 and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", said) is not None


def _unnumbered(output: str) -> str:
    return _LINE_NUMBER.sub("", output)


def _one_line(text: str) -> str:
    return " ".join(text.split())
