"""Reads the output of common test runners: how many tests ran or were skipped, and which failed."""

import re
from typing import NamedTuple

from events.printable import without_colour

_OF_FILES = re.compile(r"^[ \t]*Test (Files|Suites)\b.*", re.MULTILINE)
_PASSED = re.compile(
    r"\b(\d+) pass(?:ed|ing)\b"  # pytest, cargo, jest, vitest, mocha
    r"|^[^\w\n]+ pass +(\d+)$"  # node, tap
    r"|^[ \t]*--- PASS:|\.\.\.\s+Passed\b",  # go and ctest have a line for each.
    re.MULTILINE,
)
_SKIPPED = re.compile(
    r"\b(\d+) (?:skipped|ignored|pending)\b(?! \w)"
    r"|\b(\d+) skipped in \d"  # pytest, at the end of its line
    r"|\bskipped=(\d+)"  # unittest
    r"|^[^\w\n]+ skip(?:ped)? +(\d+)$"
    r"|, Skipped: (\d+)$"  # Maven's total
    r"|^[ \t]*--- SKIP:|\*\*\*Skipped\b",
    re.MULTILINE,
)
_RAN = re.compile(r"^Ran (\d+) tests?\b|Tests run: (\d+),.*Skipped: \d+$", re.MULTILINE)
_FAILED_OF_RAN = re.compile(
    r"\b(?:failures|errors)=(\d+)|Failures: (\d+), Errors: (\d+), Skipped: \d+$", re.MULTILINE
)
_FAILED = re.compile(
    r"\b(\d+) fail(?:ed|ing)\b|^[^\w\n]+ fail +(\d+)$|\*\*\*Failed\b", re.MULTILINE
)
_FAILED_NAME = re.compile(
    r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - |$)"  # pytest
    r"|^(?:FAIL|ERROR): (\w+) \("  # unittest
    r"|^[ \t]*--- FAIL: (\S+)"  # go
    r"|^test (\S+) \.\.\. FAILED"  # cargo
    r"|^[ \t]*not ok \d+ (?:- )?(.+)|^[ \t]*✖ (.+) \([\d.]+ms\)"  # tap, node
    r"|^[ \t]*● (?!Console)(.+)|^[ \t]*FAIL +(\S+ > .+)"  # jest, vitest
    r"|^[ \t]*\d+ - (\S+) \(Failed\)",  # ctest
    re.MULTILINE,
)


class Counts(NamedTuple):
    """Numbers of tests. A number that the runner does not report is zero."""

    passed: int
    skipped: int


def count_tests(output: str) -> Counts:
    text = _OF_FILES.sub("", without_colour(output))
    skipped = _total(_SKIPPED, text)
    ran = _total(_RAN, text)  # unittest and Maven say only how many ran.
    passed = max(0, ran - skipped - _total(_FAILED_OF_RAN, text)) if ran else _total(_PASSED, text)
    return Counts(passed, skipped)


def count_run(output: str) -> int:
    """How many tests ran to a result. Zero if the runner does not say."""
    text = _OF_FILES.sub("", without_colour(output))
    passed, skipped = count_tests(output)
    if ran := _total(_RAN, text):
        return max(0, ran - skipped)
    # Without -v, go lists only the tests that fail.
    failed_in_go = text.count("--- FAIL:") if "=== RUN" in text else 0
    return passed + _total(_FAILED, text) + failed_in_go


def failed_tests(output: str) -> list[str]:
    names = ("".join(groups).strip() for groups in _FAILED_NAME.findall(without_colour(output)))
    return list(dict.fromkeys(names))


def losses(before: str, after: str) -> list[str]:
    """Say if fewer tests ran, or more were skipped, than in the output from before the work."""
    lines = []
    if (now := count_run(after)) < (then := count_run(before)):
        lines.append(f"Fewer tests ran than at the start: {now} against {then}.")
    if (now := count_tests(after).skipped) > (then := count_tests(before).skipped):
        lines.append(f"More tests were skipped than at the start: {now} against {then}.")
    return lines


def _total(pattern: re.Pattern[str], text: str) -> int:
    """Add up the numbers that the pattern captures. A match without a number counts as 1."""
    numbers = ([n for n in found.groups() if n] or ["1"] for found in pattern.finditer(text))
    return sum(int(number[:9]) for each in numbers for number in each)
