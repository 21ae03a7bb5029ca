"""Tells from a file's diff whether it deletes or skips a test, by common runners' conventions."""

import re
from itertools import groupby

_DEFINITION = re.compile(
    r"^\s*(?:async )?def test|^func Test|#\[(?:\w+::)?test\b|@Test\b"
    r"|^\s*[xf]?(?:it|test)(?:\.\w+)*\s*[( ]\s*[\"'`]|\b(?:RUN_TEST|TEST|TEST_F|TEST_CASE)\(",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"[@.](?:skip|skipif|skipIf|skipUnless|skipTest|xfail|expectedFailure|todo|only)\b|importorskip"
    r"|\bSkipTest\b|\b(?:skip|todo): *[^\sf]|\b(?:xit|xtest|xdescribe)\(|\.Skip(?:f|Now)?\("
    r"|#\[ignore\b|#\[cfg\(any\(\)\)\]|//go:build|@(?:Disabled|Ignore)\b|^\s*#\s*if 0\b"
    r"|TEST_IGNORE|GTEST_SKIP|\bDISABLED_|collect_ignore|--(?:deselect|ignore)\b",
    re.MULTILINE,
)
_ASSERTION = re.compile("assert|expect|check|test|verify", re.IGNORECASE)
_COMMENT = ("//", "/*", "# ")


def removes_tests(patch: str) -> bool:
    _, _, hunks = patch.partition("\n@@")
    lines = (line for line in hunks.split("\n") if not line[1:].lstrip().startswith(_COMMENT))
    blocks = [list(block) for is_change, block in groupby(lines, _is_change) if is_change]
    has_fewer = sum(_gain(_DEFINITION, block) for block in blocks) < 0
    return has_fewer or any(map(_adds_skip, blocks)) or _only_drops_assertions(blocks)


def _adds_skip(block: list[str]) -> bool:
    """Whether changed lines skip an existing test. A new test may skip itself.

    A skip on the block's last line is for the old test below it.
    """
    last = next((line for line in reversed(block) if line[1:].strip()), "")
    is_for_new_test = _gain(_DEFINITION, block) > 0 and not _SKIP.search(last[1:])
    return _gain(_SKIP, block) > 0 and not is_for_new_test


def _only_drops_assertions(blocks: list[list[str]]) -> bool:
    """Whether the diff only removes lines, some of them assertions, as in a plain C test."""
    lines = [line for block in blocks for line in block if line[1:].strip()]
    return all(line[0] == "-" for line in lines) and any(map(_ASSERTION.search, lines))


def _is_change(line: str) -> bool:
    return line.startswith(("+", "-"))


def _gain(pattern: re.Pattern[str], block: list[str]) -> int:
    return sum(len(pattern.findall(line[1:])) * (1 if line[0] == "+" else -1) for line in block)
