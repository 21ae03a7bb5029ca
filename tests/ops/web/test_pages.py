"""Cutting long things into pages, without losing or misplacing any of it."""

import pytest

from ops.web import outputs
from ops.web.payloads import thinned
from ops.web.review import legible, page_of

HUNKS = b"@@ -3,3 +3,3 @@\n a\n-b\n+B\n c\n@@ -20,2 +20,3 @@ f\n d\n+E\n-- g\n\\ No newline\n"


def test_a_thinned_curve_keeps_every_peak_and_drop():
    points = [(turn, turn % 997, 0) for turn in range(1, 10_000)]

    kept = thinned(points, 100)

    assert len(kept) <= 102
    assert {point for point in points if point[1] in (0, 996)} <= set(kept)


@pytest.mark.parametrize(
    ("offset", "page"),
    [
        (0, b"@@ -3,3 +3,3 @@\n a\n"),
        (3, b"@@ -5 +4 @@\n+B\n c\n"),
        (5, b"@@ -20,2 +20,3 @@ f\n d\n"),
        (8, b"@@ -21 +22 @@\n-- g\n\\ No newline\n"),
        (10, b""),
    ],
)
def test_a_page_of_hunks_keeps_its_line_numbers(offset, page):
    assert b"".join(page_of(iter(HUNKS.splitlines(keepends=True)), offset, 2)) == page


@pytest.mark.parametrize(
    ("hunks", "shown"),
    [
        ("+x = 1\rimport os\n", "+x = 1<CR>import os\n"),
        ("-a\n+\ufeffa\r\n+\t# \u202eb\x1b\n", "-a\n+<U+FEFF>a<CR>\n+\t# <U+202E>b<U+001B>\n"),
        ("@@ -1 +1 @@\n-a\r\n+b\r\n", "@@ -1 +1 @@\n-a\n+b\n"),
        ("+" + "住" * 5000, "+" + "住" * 3999 + " [… 1,001 more characters]"),
    ],
    ids=["a lone CR", "unseen changes", "a file with CRLF", "a long line"],
)
def test_no_character_of_a_change_is_unseen(hunks, shown):
    assert legible(hunks) == shown


@pytest.mark.parametrize("whole", ["\x1b[31m行\x1b[0m\n" * 30_000, "x" * 120_000])
def test_the_pages_of_an_output_are_all_of_it(whole):
    pages = [outputs.page(whole, 0)]
    while offset := pages[-1]["next"]:
        pages.append(outputs.page(whole, offset))

    assert "".join(page["text"] for page in pages) == whole
    assert not any("[" in text for page in pages for text, _ in page["spans"] or ())


def test_colours_become_classes_and_do_not_hide_a_match():
    text = "\x1b[1;91mFAILED\x1b[0m Über\r\n\x1b[38;2;0;200;0mok\x1b]8;;http://a\x1b\\link"

    assert outputs.spans(text)[:2] == [("FAILED", "colour-1 bold"), (" Über\n", "")]
    assert {classes for _, classes in outputs.spans(text)[2:]} == {"colour-2"}
    assert outputs.search(f"\n{text}", "failed üb")["matches"] == [
        {"line": 2, "offset": 1, "text": "FAILED Über"}
    ]
