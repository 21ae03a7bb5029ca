"""Splits text into sentences, in any language, by its punctuation and its lines."""

import re

_WRAPPED_AT = 50  # A line this long may have been wrapped, and go on in the next.
_MARKER = re.compile(r"\s*(?:[-*+•>]|#+|\d+[.)])\s+(?:\[[ xX]\]\s*)?")
# Abbreviations such as "e.g." and "z. B." end no sentence.
_END = re.compile(r"(?<=[.!?])(?<!\b\w\.\w\.)(?<!\b[a-z]\. [A-Z]\.)\s+(?![A-Z]\. )|(?<=[。！？])")  # noqa: RUF001


def sentences(text: str) -> list[str]:
    """The sentences, each on one line and without the marker of its list item or heading."""
    lines: list[str] = []
    previous = ""
    for line in text.splitlines():
        is_wrapped = len(previous) >= _WRAPPED_AT or (previous.strip() and line[:1].isspace())
        if marker := _MARKER.match(line):
            lines.append(line[marker.end() :])
        elif is_wrapped and line.lstrip()[:1].islower():
            lines[-1] += f" {line}"
        else:
            lines.append(line)
        previous = line
    parts = (part for line in lines for part in _END.split(" ".join(line.split())))
    return [part.strip() for part in parts if part.strip()]
