"""Tells the lead that a check now holds, has broken or is flaky, after a merge."""

from events import vocabulary as v
from events.state.branch import Branch
from events.state.view import RunView
from events.text import abridge, one_line, pointer, tagged

OUTPUT_CHARACTERS = 2_500
MOST_UNSEEN = 5
FLAKY = (
    "is flaky: its check both passed and failed on one commit. No piece is to blame for that, and "
    "the person is told."
)


def render(view: RunView, news: v.CheckNews) -> str:
    match news:
        case v.CriterionHeld():
            text = f"{news.criterion} now holds."
        case v.Flaked():
            text = f"{news.criterion} {FLAKY}"
        case v.Regressed():
            text = _regression(view, news)
    return tagged("checks", text)


def blame(branch: Branch, regression: v.Regressed) -> str:
    piece = _piece(branch.merge_of(regression.commit))
    return f"{regression.criterion} broke when {piece} was merged."


def _regression(view: RunView, news: v.Regressed) -> str:
    branch, evidence = view.run.branch, view.text(news.evidence)
    lines = [blame(branch, news)]
    if unchecked := _unchecked_before(view, news):
        pieces = ", ".join(map(_piece, unchecked[-MOST_UNSEEN:]))
        lines.append(f"The check could not run after {pieces}, so the cause may lie there.")
    if unseen := branch.unseen_by(news.commit)[-MOST_UNSEEN:]:
        pieces = ", ".join(map(_piece, unseen))
        lines.append(f"It may clash with what was merged while it worked: {pieces}.")
    if (agent := branch.merge_of(news.commit).agent) in view.run.dispatches.by_subagent:
        lines.append(f"`dispatch` with agent={agent} continues it, with the merged files.")
    lines.append(abridge(evidence, OUTPUT_CHARACTERS))
    return "\n".join([*lines, pointer(news.output)] if len(evidence) > OUTPUT_CHARACTERS else lines)


def _unchecked_before(view: RunView, news: v.Regressed) -> list[v.Merged]:
    """The merges just before a regression on which its check gave no answer."""
    height = view.run.branch.height(news.commit)
    answers = view.run.checks.histories[news.criterion].answers()
    known = max((each for each in answers if each < height), default=height)
    return view.run.branch.merges[known : height - 1]


def _piece(merge: v.Merged) -> str:
    return f"{merge.agent} (“{one_line(merge.title, 100)}”)"
