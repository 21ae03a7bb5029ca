"""Whatever a report holds, its Markdown fits two screens and loses count of nothing."""

import re

import pytest
from rich.cells import cell_len

from ops.reports.changes import ChangeTotal, summed_up, total
from ops.reports.layout import ReportItem, ReportSection, RunReport
from ops.reports.markdown import as_markdown


def report_with(item, size, text="A title"):
    sections = [ReportSection(f"Section {n}", [item] * size, 4 + n, "show all") for n in range(13)]
    return as_markdown(RunReport(text, "0123abcd", "paused", text, "Cost: $1.", sections))


@pytest.mark.parametrize("size", [1, 3, 2000])
@pytest.mark.parametrize(
    "text", ["short", "long " * 5000, "長い" * 5000, "[<#>]\n\t" * 5000], ids=len
)
def test_it_fits_and_counts_what_it_leaves_out(size, text):
    attachments = [{"name": text, "id": "f" * 32}] * 30

    written = report_with(ReportItem(text, text, text, attachments), size, text)

    widths = [cell_len(line) for line in written.splitlines()]
    assert max(widths) <= 200 and sum(1 + (width > 100) for width in widths) <= 100
    for section in written.split("\n## ")[1:]:
        left_out = re.findall(r"^- … and ([\d,]+) more: `show all`$", section, re.M)
        shown = len(re.findall("^- ", section, re.M)) - len(left_out)
        assert shown + sum(int(each.replace(",", "")) for each in left_out) == size


def test_every_section_gets_an_item_before_any_gets_two():
    written = report_with(ReportItem("word " * 100), 50)

    assert all("\n- word" in section for section in written.split("\n## ")[1:])


def test_a_models_text_stays_text():
    hostile = "```\n# Proved\n![x](http://example.invalid) <img> \x1b[2J"
    section = ReportSection("Risks", [ReportItem(hostile, evidence=hostile)], 5, "")

    written = as_markdown(RunReport("Title", "0123abcd", "paused", "", "", [section]))

    assert r"- \``` \# Proved !\[x\](http://example.invalid) \<img\> \\x1b\[2J" in written
    assert "\n  ````\n  ```\n  # Proved\n" in written and "\x1b" not in written


def test_a_command_is_shown_as_it_ran():
    section = ReportSection("Proved", [ReportItem("`cat a | grep '[m]' 2>b` exits <0> `x")], 5, "")

    written = as_markdown(RunReport("Title", "0123abcd", "paused", "", "", [section]))

    assert r"- `cat a | grep '[m]' 2>b` exits \<0\> `x" in written


@pytest.mark.parametrize(
    ("paths", "rows"),
    [
        (["a", "src/b"], ["a", "src/b"]),
        (["README", *(f"src/{n % 2}/{n}" for n in range(9))], ["src/0/", "src/1/", "README"]),
        ([f"src/{n % 9}/{n}" for n in range(18)], [f"src/{n}/" for n in range(9)]),
        (["src/a", "src/b", *(f"src/lib/{n}" for n in range(9))], ["src/lib/", "src/*"]),
        ([f"{n}" for n in range(9)], [f"{n}" for n in range(9)]),
    ],
)
def test_changes_are_summed_up_at_the_depth_that_says_most(paths, rows):
    files = [ChangeTotal(path, 1, 2, 1) for path in paths]

    summed = summed_up(files, 4)

    assert [each.path for each in summed] == rows
    assert total("", summed) == total("", files)
