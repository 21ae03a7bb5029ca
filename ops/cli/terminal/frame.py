"""One frame of the live view: milestones, criteria, why a round failed, and the agents."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from events.state.run import RunState
from events.state.view import RunView
from ops.cli.terminal import event_lines
from ops.cli.terminal.lines import MARKS
from ops.cli.terminal.tree import AgentTree, footer, line
from ops.runs import outcome, progress, roster, status
from ops.runs.standing import HOLDS, Standing, standing

MOST_LINES = 12  # Of a list, however tall the terminal is.
# Both are in the order in which they get a line, when there is not room for all.
_COLOURS = {"✗": "red", "?": "yellow", "·": "", "✓": "green"}
_MILESTONES = {"working": ("●", "cyan"), "pending": ("○", "dim"), "achieved": ("✓", "green")}


class _ListItem(NamedTuple):
    rank: int
    text: Text


class _HeadedList(NamedTuple):
    heading: Text
    items: Sequence[_ListItem]

    def lines(self, rows: int) -> list[Text]:
        """The heading, and the items of the lowest ranks in their own order."""
        by_rank = sorted(range(len(self.items)), key=lambda n: self.items[n].rank)
        shown = sorted(by_rank[: max(0, rows - 1)])
        left_out = len(self.items) - len(shown)
        heading = self.heading.copy()
        if left_out:
            heading.append(f" ({left_out} not shown)", "dim")
        return [heading, *(self.items[n].text for n in shown)][:rows]


def frame(view: RunView, width: int, height: int, stalled: str | None = None) -> Group:
    """It takes at most `height` rows."""
    notice = stalled or ("" if view.run.dialogue.open else status.reason(view))
    alerts = [line(row, "red" if stalled else "yellow") for row in wrap(notice, width)]
    alerts = alerts[: min(3, height - 1)]
    lists = list(filter(None, [_milestones(view), _criteria(view), _failed_round(view)]))
    tree = AgentTree(view, bool(stalled))
    wanted = [len(tree), *(1 + min(MOST_LINES, len(each.items)) for each in lists)]
    tree_rows, *rows = share(height - 1 - len(alerts), wanted)
    return Group(
        *(text for each, given in zip(lists, rows, strict=True) for text in each.lines(given)),
        *([tree.table(width, tree_rows)] if tree_rows else []),
        *alerts,
        footer(view.run, bool(stalled)),
    )


def share(rows: int, wanted: Sequence[int]) -> list[int]:
    """Share out rows in turn. The first list gets two a turn, and ties go to the later ones."""
    given = [0] * len(wanted)
    while rows > 0 and given != list(wanted):
        for part in (0, *reversed(range(len(wanted)))):
            if rows > 0 and given[part] < wanted[part]:
                given[part] += 1
                rows -= 1
    return given


def _milestones(view: RunView) -> _HeadedList | None:
    if not view.roadmap.titles:
        return None
    every, ranks = progress.milestones(view), list(_MILESTONES)
    achieved = sum(each.state == "achieved" for each in every)
    items = [_item(ranks.index(each.state), *_MILESTONES[each.state], each.title) for each in every]
    return _HeadedList(line(f"Milestones: {achieved} of {len(every)} achieved", "bold"), items)


def _criteria(view: RunView) -> _HeadedList | None:
    items, held, current = [], 0, view.roadmap.current
    for criterion in view.criteria:
        now = standing(view, criterion)
        mark, note = MARKS[now], _note(view.run, criterion.id, now)
        label = f"{criterion.id} ({note})" if note else criterion.id
        text = f"{label} {outcome.text_of(criterion)[:400]}"
        rank = 2 * list(_COLOURS).index(mark) + (criterion.milestone != current)
        items.append(_item(rank, mark, _COLOURS[mark], text))
        held += now in HOLDS
    heading = line(f"Criteria: {held} of {len(items)} hold", "bold")
    return _HeadedList(heading, items) if items else None


def _note(run: RunState, criterion: str, now: Standing) -> str:
    if regression := run.checks.regressions.get(criterion):
        return f"broken by {roster.author_at(run, regression.commit)}"
    if now == "judged":
        return "judged, not proved"
    return "flaky" if criterion in run.checks.flaky else ""


def _failed_round(view: RunView) -> _HeadedList | None:
    """The last failure since the follow-up or the milestone, until its step has passed."""
    run = view.run
    if not (failures := run.parts[-1].failures):
        return None
    ended = failures[-1]
    of_step = (each for each in reversed(run.attempts) if each.step == ended.step)
    attempt = next(each for each in of_step if each.result in ("done", "failed"))
    if attempt.result == "done":
        return None
    items = [_item(0, "!", "red", cause) for cause in event_lines.causes(view, attempt)]
    return _HeadedList(line(ended.why or f"The step {ended.step} failed.", "bold red"), items)


def _item(rank: int, mark: str, style: str, text: str) -> _ListItem:
    row = Text.assemble((f"  {mark} ", style), line(text), no_wrap=True, overflow="ellipsis")
    return _ListItem(rank, row)
