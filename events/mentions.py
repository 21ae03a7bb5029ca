"""Keeps a text from notifying people or closing issues when it appears on a forge."""

import re

_ISSUE = r"(?:[\w.-]+/[\w.-]+)?(?:[#!]|GH-)\d|https?://"
_CLOSING = re.compile(
    rf"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)\W*?\s*)(?={_ISSUE})", re.I
)
_LIVE = re.compile(r"@(?=\w)|[#!](?=\d)|\bGH(?=-\d)|/(?:issues|pulls?)(?=/\d)", re.I)


def closing_nothing(text: str) -> str:
    """Keep a text from closing issues: "Fixes #12" becomes "Fixes issue #12"."""
    return _CLOSING.sub(lambda found: f"{found[1].rstrip()} issue ", text)


def without_references(text: str) -> str:
    """Keep a text from linking to people and issues, with an invisible character in each."""
    return _LIVE.sub("\\g<0>\N{WORD JOINER}", closing_nothing(text))
