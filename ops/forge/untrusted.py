"""Reads Markdown from a forge as the person who approved it saw it on the page."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt

from events.text import tagged

_PARSER = MarkdownIt()
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"  # Persian and emoji need them.
_SELECTORS = re.compile("[\ufe00-\ufe0d\U000e0100-\U000e01ef]")
_HIDDEN = re.compile(
    r"""(?<![`\\])(?P<code>(`+)[^`\n]+\2)(?!`)  # In code, all of these are shown.
    | <!--.*?(?:-->|\Z)
    | (?<=!\[)[^\]]+(?=\])  # An image's description.
    | (?P<link>\]\([^\s)]*)\s+(?:"[^"]*"|'[^']*'|\([^)]*\))(?=\s*\))  # A link's title.
    | (?P<tag><[a-z][\w-]*)\s[^<>]*=[^<>]*(?=>)  # Attributes.
    """,
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def visible(markdown: str) -> str:
    """Without the usual ways to hide text: comments, definitions, titles, invisible characters."""
    shown = (c for c in markdown if unicodedata.category(c) != "Cf" or c in _JOINERS)
    text = re.sub(r"\r\n?", "\n", _SELECTORS.sub("", "".join(shown)))
    found: dict[str, Any] = {}
    code = _lines_of(t.map for t in _PARSER.parse(text, found) if t.type in ("fence", "code_block"))
    definitions = (*found.get("references", {}).values(), *found.get("duplicate_refs", ()))
    defining = _lines_of(each["map"] for each in definitions)
    lines = ((n, line) for n, line in enumerate(text.split("\n")) if n not in defining)
    parts = (
        (is_code, "\n".join(line for _, line in group))
        for is_code, group in groupby(lines, lambda pair: pair[0] in code)
    )
    return "\n".join(
        part if is_code else _HIDDEN.sub(_shown, part) for is_code, part in parts
    ).strip()


def own_words(comment: str) -> str:
    """A comment without what it quotes, which may be anybody's."""
    text = visible(comment)
    quoting = _lines_of(each.map for each in _PARSER.parse(text) if each.type == "blockquote_open")
    return "\n".join(line for n, line in enumerate(text.split("\n")) if n not in quoting).strip()


def quoted(tag: str, text: str) -> str:
    """In a tag that the text cannot close."""
    return tagged(tag, re.sub(rf"<(?=\s*/?\s*{tag}\b)", "&lt;", text, flags=re.IGNORECASE))


def _shown(found: re.Match[str]) -> str:
    return found["code"] or found["link"] or found["tag"] or ""


def _lines_of(spans: Iterable[Sequence[int] | None]) -> set[int]:
    return {line for span in spans if span for line in range(*span)}
