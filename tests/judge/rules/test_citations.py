"""What the judge quotes is compared with what it saw, and with what the person said."""

import pytest

from judge.rules import citations
from judge.rules.citations import Observation

PATCH = "@@ -1,2 +1,3 @@\n def f(a):\n-    return 0\n+    if a:\n+        return 4\n"
SAID = [
    "Limit names to 20 characters, e.g. in the form. Never allow 30.\n"
    "- Whatever else you do in this part of the program, please do not\n  change X to 2.",
    "把 X 改成 2。不要改别的。",
]


def test_all_complaints_come_at_once():
    seen = [Observation("curl localhost/api", "200 OK, as wanted")]
    problems = citations.evidence_problems("`curl localhost/api`: `GET /a`, `GET /b`", "", seen)
    assert len(problems) == 2 and "GET /a" in problems[0] and "GET /b" in problems[1]


def test_the_brief_may_be_quoted_but_is_no_evidence():
    wanted, seen = "Serve GET /api/poll", [Observation("curl localhost/api", "200 OK")]
    assert not citations.evidence_problems(
        "`curl localhost/api` does `GET /api/poll`", wanted, seen
    )
    assert citations.evidence_problems("It does `GET /api/poll`", wanted, seen)


def test_the_diff_that_was_shown_is_evidence():
    assert not citations.evidence_problems("It has `if a: return 4`", "", [Observation("", PATCH)])


@pytest.mark.parametrize(
    ("quote", "is_there"),
    [
        ("return 4", True),
        ("if a:\n  return 4", True),
        ("+    if a:\n+        return 4", True),
        ("def f(a):\n    return 0", True),
        ("return 5", False),
        (" \n", False),
    ],
)
def test_a_quote_is_found_in_a_diff_however_it_is_indented(quote, is_there):
    assert citations.is_in_diff(quote, PATCH) == is_there


@pytest.mark.parametrize(
    ("quote", "is_whole"),
    [
        ("Limit names to 20 characters, e.g. in the form.", True),
        ("limit names to 20 characters,\ne.g. in the form. Never allow 30", True),
        ("把 X 改成 2。", True),
        ("Limit names to 20 characters", False),
        ("allow 30.", False),
        ("change X to 2.", False),
        ("改别的。", False),
        ("Never allow 30. Allow 40.", False),
        (".", False),
    ],
)
def test_only_a_whole_sentence_of_the_persons_counts(quote, is_whole):
    assert (citations.sentence_problem(quote, SAID) is None) == is_whole
