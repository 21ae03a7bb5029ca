"""Parses a brief from free-form Markdown. Text outside any known section joins the goal."""

import re

from events.documents import Brief
from events.errors import InputError

_SECTIONS = {
    "goal": r"goals?|task|objectives?|summary|purpose|what i want",
    "acceptance": r"acceptance( criteria| tests?)?|(success )?criteria|requirements"
    r"|(definition of )?done( when)?",
    "boundaries": r"boundar(y|ies)|constraints?|limits|restrictions|out of scope|non-?goals",
    "assumptions": r"assumptions?|assumed",
}
_ATX = re.compile(r" {0,3}(#{1,6})\s*(.+?)[\s#]*")
_LABEL = re.compile(r" {0,3}(?:(\*\*|__)(.+?):?\1:?|([A-Za-z][A-Za-z -]{2,30}):)\s*(.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,}|\*{3,}|_{3,})\s*")
_BULLET = re.compile(r"(\s*)(?:[-*+•–]|\d+[.)])(?:\s+(?:\[[ xX]\]\s*)?|$)(.*)")  # noqa: RUF001
_FENCE = re.compile(r"\s*(```|~~~)")
_NOTHING = re.compile(r"\(?(none|n/?a|-)?\.?\)?", re.IGNORECASE)


def parse_brief(markdown: str) -> Brief:
    lines = _by_section(markdown)
    goal = re.sub(r"\n{3,}", "\n\n", "\n".join(lines["goal"])).strip()
    acceptance = _items(lines["acceptance"])
    if not (goal or acceptance):
        raise InputError("The brief has no goal. Say what is wanted under a heading “Goal”.")
    return Brief(goal, acceptance, _items(lines["boundaries"]), _items(lines["assumptions"]))


def _by_section(markdown: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {name: [] for name in _SECTIONS}
    current, depth, fenced = "goal", 0, False
    text = re.sub(r"<!--.*?-->", "", markdown.replace("\N{NO-BREAK SPACE}", " "), flags=re.DOTALL)
    for line in (line.rstrip() for line in text.splitlines()):
        fenced ^= bool(_FENCE.match(line))
        if fenced or _FENCE.match(line):
            sections[current].append(line)
            continue
        atx, label = _ATX.fullmatch(line), _LABEL.fullmatch(line)
        title = atx[2] if atx else (label[2] or label[3]) if label else line
        if named := _section_named(title):
            current, depth = named, len(atx[1]) if atx else 6
            sections[current].append(label[4] if label and not atx else "")
        elif atx and (current == "goal" or len(atx[1]) <= depth):
            current = "goal"
            sections[current].append(line)
        elif not _UNDERLINE.fullmatch(line):
            sections[current].append("" if atx else line)
    return sections


def _section_named(title: str) -> str | None:
    words = " ".join(re.sub(r"[^a-z -]", " ", title.lower()).split())
    if _BULLET.fullmatch(title) and not title.lstrip()[0].isdigit():
        return None
    return next((name for name, pattern in _SECTIONS.items() if re.fullmatch(pattern, words)), None)


def _items(lines: list[str]) -> tuple[str, ...]:
    """Split a section into one item per bullet, or one per line if it has no bullets."""
    bulleted = any(_BULLET.fullmatch(line) for line in lines)
    items: list[str] = []
    fenced = after_gap = False
    for line in lines:
        bullet = None if fenced else _BULLET.fullmatch(line)
        code = fenced or bool(_FENCE.match(line))
        fenced ^= bool(_FENCE.match(line))
        if bullet:
            items.append(bullet[2])
        elif items and code:
            items[-1] += f"\n{line}"
        elif items and line.strip() and bulleted and (line[0].isspace() or not after_gap):
            items[-1] += f" {line.strip()}"
        elif line.strip():
            items.append(line)
        after_gap = not line.strip()
    return tuple(item.strip() for item in items if not _NOTHING.fullmatch(item.strip()))
