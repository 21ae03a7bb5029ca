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
_COMMENT = ("//", "/*", "# ")


def removes_tests(patch: str) -> bool:
    """A new test may skip itself, so a skip counts only where no test is added with it."""
    _, _, hunks = patch.partition("\n@@")
    lines = (line for line in hunks.split("\n") if not line[1:].lstrip().startswith(_COMMENT))
    blocks = [list(block) for is_change, block in groupby(lines, _is_change) if is_change]
    # Tests without a framework are just lines, such as asserts in C.
    only_deletes = {line[0] for block in blocks for line in block if line[1:].strip()} == {"-"}
    has_fewer = sum(_gain(_DEFINITION, block) for block in blocks) < 0
    skips = any(_gain(_SKIP, block) > 0 >= _gain(_DEFINITION, block) for block in blocks)
    return only_deletes or has_fewer or skips


def _is_change(line: str) -> bool:
    return line.startswith(("+", "-"))


def _gain(pattern: re.Pattern[str], block: list[str]) -> int:
    return sum(len(pattern.findall(line[1:])) * (1 if line[0] == "+" else -1) for line in block)
