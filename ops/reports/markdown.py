"""A run's report in Markdown. It fits two screens, and counts whatever it leaves out."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence, Set
from functools import cache
from itertools import accumulate

from events.printable import safe
from events.state.view import RunView
from ops.reports.contents import report_of
from ops.reports.layout import ReportItem, RunReport, fit

ROWS, COLUMNS = 100, 100  # On a terminal this wide, a longer line takes two rows.
EVIDENCE_ROWS = 12  # Kept free for evidence, which also gets whatever the items leave.
EVIDENCE_LINES, REASON_LINES = 6, 4
MOST_ATTACHMENTS = 2
_SPECIAL, _ESCAPED = re.compile(r"[\\\[\]<>#|]|^(?=```|~~~)."), r"\\\g<0>"

_Place = tuple[int, int]  # The number of a section, and the index of an item in it.


async def markdown(view: RunView, stalled: str | None = None) -> str:
    return as_markdown(await report_of(view, stalled))


def as_markdown(report: RunReport) -> str:
    counts, explained = shown_counts(report), set[_Place]()
    for number, section in enumerate(report.sections):
        for index, item in enumerate(section.items[: counts[number]]):
            more = explained | {(number, index)}
            if item.result != "pass" and _rows(_lines(report, counts, more)) <= ROWS:
                explained = more
    return "\n".join(_lines(report, counts, explained)) + "\n"


def shown_counts(report: RunReport) -> list[int]:
    """How many items of each section there is room for."""
    room = ROWS - EVIDENCE_ROWS
    return fit(report.sections, lambda counts: _rows(_lines(report, counts, set())) <= room)


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _rows(lines: Sequence[str]) -> int:
    return sum(max(1, -(-_width(line) // COLUMNS)) for line in lines)


def _lines(report: RunReport, counts: Sequence[int], explained: Set[_Place]) -> list[str]:
    lines = [
        f"# {_plain(report.title, COLUMNS - 2)}",
        "",
        f"Run `{report.run}`: **{report.state}**.",
        *_reason(report.reason),
        report.figures,
        f"Whole texts: `perennial status {report.run} --json`. "
        f"An attachment: `perennial attachment {report.run} ID`.",
    ]
    for number, (section, count) in enumerate(zip(report.sections, counts, strict=True)):
        lines += ["", f"## {section.title}"]
        for index, item in enumerate(section.items[:count]):
            lines += _item(item, (number, index) in explained)
        if count < len(section.items):
            lines.append(f"- {section.left_out(count)}: `{section.command}`")
    return lines


def _reason(text: str) -> list[str]:
    """It gets several lines, since that of a pause ends with what to do."""
    lines = textwrap.wrap(text[:1000], COLUMNS - 10, max_lines=REASON_LINES, placeholder=" …")
    return [_plain(line, 2 * COLUMNS) for line in lines]


def _item(item: ReportItem, with_evidence: bool) -> list[str]:
    evidence = item.evidence.strip().splitlines() if with_evidence else []
    lines = [f"- {_with_code(item.text, 2 * COLUMNS - 2)}"]
    if len(evidence) > 1:
        lines += _quoted(evidence)
    elif note := "".join(evidence) or item.note:
        lines.append(f"  - {_plain(note, (1 + len(evidence)) * COLUMNS - 4)}")
    if kept := item.attachments:
        named = [f"{_plain(each['name'], 24)} `{each['id']}`" for each in kept[:MOST_ATTACHMENTS]]
        more = [f"{len(kept) - len(named)} more"] if kept[MOST_ATTACHMENTS:] else []
        lines.append(f"  - Attachments: {', '.join(named + more)}")
    return lines


def _quoted(evidence: list[str]) -> list[str]:
    """Its end, where a check says what failed."""
    last = [_cut(safe(line).expandtabs(4), COLUMNS - 2) for line in evidence[-EVIDENCE_LINES:]]
    earlier = ["[… earlier lines]"] if len(evidence) > len(last) else []
    return [f"  {line}".rstrip() for line in fenced("\n".join(earlier + last)).split("\n")]


def _plain(text: str, columns: int) -> str:
    """One line, escaped so that no link, image, tag or fence in a model's text takes effect."""
    words = " ".join(safe(text[: 20 * columns]).split())
    return _cut(_SPECIAL.sub(_ESCAPED, words), columns)


def _with_code(text: str, columns: int) -> str:
    """As `_plain`, for a paragraph by itself. A code span stays as it is: it may be a command."""
    words = " ".join(safe(text[: 20 * columns]).split())
    parts = enumerate(re.split(r"(`[^`]+`)", words))
    kept = "".join(part if number % 2 else _SPECIAL.sub(_ESCAPED, part) for number, part in parts)
    return kept if "``" not in words and _width(kept) <= columns else _plain(text, columns)


def _cut(text: str, columns: int) -> str:
    if _width(text[: columns + 1]) <= columns:
        return text
    widths = accumulate(map(_character_width, text[:columns]))
    return text[: sum(width < columns for width in widths)] + "…"


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_width, text))


@cache
def _character_width(character: str) -> int:
    return 1 + (unicodedata.east_asian_width(character) in "WF")
