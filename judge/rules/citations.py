"""Verifies that a judge's evidence is something that it really ran, read or was shown."""

import re
from collections.abc import Sequence

from msgspec import Struct

from events.sentences import sentences

SHORTEST_QUOTE = 8
_QUOTED = re.compile(r"`+([^`]+)`+|\"([^\"\n]+)\"|“([^”\n]+)”")
_MARGIN = re.compile(r"^(?:\s*\d+[\t:|→] ?|[+-])", re.MULTILINE)  # A line number, or a diff's sign.
# These commands print whatever the judge chose, so their output is no evidence.
_SELF_MADE = re.compile(r"\s*(echo|printf|true|:)(\s[^;&|`$<]*)?")


class Observation(Struct, frozen=True):
    """Something that an agent really ran or read, and what came back."""

    subject: str
    output: str
    failed: bool = False


def evidence_problems(evidence: str, wanted: str, observations: Sequence[Observation]) -> list[str]:
    """Every reason why this evidence does not support a pass.

    `wanted` is the brief and the goal. The judge may quote those, though that shows nothing.
    """
    real = [each for each in observations if not _SELF_MADE.fullmatch(each.subject)]
    texts = [wanted, *(f"{each.subject}\n{each.output}" for each in real)]
    seen = _one_line("\n".join([*texts, *map(_unnumbered, texts)]))
    quotes = [_one_line("".join(groups)) for groups in _QUOTED.findall(evidence)]
    problems = [
        f"`{quote[:100]}` is nothing that you ran, read or were shown"
        for quote in dict.fromkeys(quotes)
        if not all(part.strip() in seen for part in re.split(r"\.\.\.|…", quote))
    ]
    if not any(_is_cited(each, _one_line(evidence), quotes) for each in real):
        problems.append("it cites no command that you ran, file that you read or line of the diff")
    return problems


def is_in_diff(quote: str, patch: str) -> bool:
    """Whether a patch has this quote, however it is indented or wrapped, with signs or not."""
    lines = patch.split("\n")
    sides = ("\n".join(line[1:] for line in lines if not line.startswith(other)) for other in "+-")
    return bool(quote.strip()) and any(_one_line(quote) in _one_line(s) for s in (patch, *sides))


def sentence_problem(quote: str, said: Sequence[str]) -> str | None:
    """Why a quote is not one or more whole sentences of these texts, or None if it is."""

    def bare(sentence: str) -> str:
        return sentence.strip(' .!?。！？"“”').casefold()  # noqa: RUF001

    known = {bare(sentence): sentence for text in said for sentence in sentences(text)}
    parts = [part for part in map(bare, sentences(_one_line(quote))) if part]
    if parts and all(part in known for part in parts):
        return None
    around = [known[each] for each in known if parts and parts[0] in each and parts[0] != each]
    hint = f" The whole of it is: {around[0][:500]}" if around else ""
    return f"“{quote[:100]}” is not a whole sentence of the person's.{hint}"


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
    return _MARGIN.sub("", output)


def _one_line(text: str) -> str:
    return " ".join(text.split())
