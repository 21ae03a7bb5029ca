"""Tells a Rust file's code from its test modules, which rustfmt starts and ends at column 0."""

import difflib
import re

_MODULE = re.compile(
    r"^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\]\s*)*(?:pub )?mod \w+ \{.*?^\}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


def are_changed(before: str, after: str) -> bool:
    """Whether the file had tests, and now has others."""
    return _MODULE.findall(before) not in ([], _MODULE.findall(after))


def combined(code: str, tests: str) -> str:
    """The code of one version of a file, with the tests of another."""
    return "\n".join([_MODULE.sub("", code), *_MODULE.findall(tests)])


def diff(before: str, after: str) -> str:
    """A diff of the tests alone."""
    old, new = ("".join(_MODULE.findall(text)).splitlines() for text in (before, after))
    return "\n".join(difflib.unified_diff(old, new, lineterm=""))
