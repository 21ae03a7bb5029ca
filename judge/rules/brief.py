"""Reads the structure of a brief in free-form Markdown. Agents get its text as it was written.

Whatever is not under a known heading joins the goal.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import structs

from coordinator.requests.start import require_globs
from events.documents import HEADINGS, Brief
from events.errors import InputError
from events.sentences import sentences

_SECTIONS = {
    "goal": r"goals?|task|objectives?|summary|purpose|what i want",
    "acceptance": r"acceptance( criteria| tests?)?|(success )?criteria|requirements"
    r"|(definition of )?done( when)?",
    "boundaries": r"boundar(y|ies)|constraints?|limits|restrictions|out of scope|non ?goals",
    "protect": HEADINGS["protect"],
    "only": HEADINGS["only"],
    "assumptions": r"assumptions?|assumed",
}
# People indent lists as they like, and seldom mean code by it.
_MARKDOWN = MarkdownIt("commonmark").disable("code")
_LABEL = re.compile(r"([^:]*)(?::[*_]*\s*(.*))?")
_MARKER = re.compile(r"^\s*(?:[-*+•–]|\d+[.)])(?:\s+(?:\[[ xX]\]\s*)?|$)")  # noqa: RUF001
_NOTHING = re.compile(r"\(?(none|n/?a|-)?\.?\)?", re.IGNORECASE)
_FEWEST_CRITERIA, _MOST_CRITERIA, _EACH_MILESTONE = 5, 60, 3


def parse_brief(markdown: str) -> Brief:
    sections = _by_section(markdown)
    goal = re.sub(r"\n{3,}", "\n\n", "\n".join(sections.pop("goal"))).strip()
    lists = {name: _items(lines) for name, lines in sections.items()}
    if not (goal or lists["acceptance"]):
        raise InputError("The brief has no goal. Say what is wanted under a heading “Goal”.")
    protect, only = (_globs(lists[n]) for n in ("protect", "only"))
    require_globs(*protect, *only)
    brief = Brief(
        goal, lists["acceptance"], lists["boundaries"], lists["assumptions"], protect, only
    )
    source = markdown.strip()
    return brief if source == brief.markdown() else structs.replace(brief, source=source)


def most_criteria(brief: Brief, milestones: int = 1) -> int:
    """The most criteria that a planner may propose, so that checking stays in proportion.

    Under a heading that is not known, as in another language, acceptance items are in the goal.
    """
    size = max(len(brief.acceptance), len(sentences(brief.goal)))
    return min(_MOST_CRITERIA, max(_FEWEST_CRITERIA, size + 2, _EACH_MILESTONE * milestones))


def _by_section(markdown: str) -> dict[str, list[str]]:
    lines = re.split(r"\r\n?|\n", markdown.replace("\N{NO-BREAK SPACE}", " "))
    sections: dict[str, list[str]] = {name: [] for name in _SECTIONS}
    current, depth = "goal", 0
    blocks = _blocks(lines)
    # A block runs up to the next, since the parser leaves out gaps and link definitions.
    starts = [0, *(block.map[0] for block in blocks[1:] if block.map)]
    for block, start, end in zip(blocks, starts, [*starts[1:], len(lines)], strict=False):
        text = [line.rstrip() for line in lines[start:end]]
        if block.type == "heading":
            level = int(block.tag[1])
            if label := _label(block.children[0].content):
                current, depth, text = label[0], level, [label[1]]
            elif current == "goal" or level <= depth:
                current = "goal"
            else:
                text = [""]  # A subheading is no item.
        elif block.type == "html_block":
            text = re.sub(r"(?s)<!--.*?-->", "", "\n".join(text)).split("\n")
        code = _code_lines(block)
        for number, line in enumerate(text, start):
            if number not in code and not _MARKER.match(line) and (label := _label(line)):
                current, depth, line = label[0], 6, label[1]
            sections[current].append(line)
    return sections


def _blocks(lines: list[str]) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(_MARKDOWN.parse("\n".join(lines))).children


def _code_lines(block: SyntaxTreeNode) -> set[int]:
    return {
        n for node in block.walk() if node.type == "fence" and node.map for n in range(*node.map)
    }


def _label(line: str) -> tuple[str, str] | None:
    """The section that a line such as "**Goal:** Export CSV" opens, and the rest of the line."""
    found = _LABEL.fullmatch(line.replace("\n", " "))
    assert found, "The pattern matches any one line."
    title = " ".join(re.sub(r"[\W\d_]", " ", found[1]).split())
    names = (name for name, words in _SECTIONS.items() if re.fullmatch(words, title, re.IGNORECASE))
    return next(((name, found[2] or "") for name in names), None)


def _items(lines: list[str]) -> tuple[str, ...]:
    """One item for each entry of a list, at any depth, and for each line outside a list."""
    items: list[str] = []
    for node in (node for block in _blocks(lines) for node in block.walk()):
        if node.type == "list_item":
            items.append("")
        elif node.type == "fence" and node.map:
            items[-1:] = ["\n".join([*items[-1:], *lines[slice(*node.map)]])]
        elif node.type in ("inline", "html_block") and node.level > 1 and items:
            items[-1] += " " + " ".join(node.content.split())
        elif node.type in ("inline", "html_block"):
            items += (_MARKER.sub("", line) for line in node.content.split("\n"))
    tidy = (re.sub(r"^\[[ xX]\]\s*", "", item.strip()) for item in items)
    return tuple(item for item in tidy if not _NOTHING.fullmatch(item))


def _globs(items: tuple[str, ...]) -> tuple[str, ...]:
    """The paths in items such as "`db/` (the schema)", "db/, lib/" or a block of code."""
    globs = []
    for line in (line for item in items for line in item.splitlines()):
        if line.lstrip().startswith(("```", "~~~")):
            continue
        plain = re.split(r",\s", re.sub(r"\s\(.*", "", line))
        globs += re.findall(r"`([^`]+)`", line) or [part.strip(" \"'“”") for part in plain]
    return tuple(filter(None, globs))
