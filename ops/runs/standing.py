"""How a criterion stands now, by the latest verdict or by its check on a later commit."""

from typing import Literal, get_args

from events.documents import GoalCriterion
from events.state.following import followed
from events.state.view import RunView

# What needs a look comes first.
Standing = Literal["broken", "failed", "unverifiable", "open", "holding", "judged", "proved"]

STANDINGS: tuple[Standing, ...] = get_args(Standing)
HOLDS = STANDINGS[STANDINGS.index("holding") :]


def standing(view: RunView, criterion: GoalCriterion) -> Standing:
    """Only a verdict proves. A check that passes without one is holding."""
    run = view.run
    if criterion.id in run.checks.regressions:
        return "broken"
    height, answer = run.checks.histories[criterion.id].latest
    found = run.findings.get(criterion.id)
    if found is None:
        # A check that does not run after merges, such as a hidden one, says nothing of new work.
        is_current = height == len(run.branch.merges) or followed(run, view.spec, [criterion])
        return "holding" if answer == "pass" and is_current else "open"
    is_newer = height > run.branch.height(run.exams.commit_of(found))
    if is_newer and answer == "fail":
        return "failed"
    if found.result == "pass":
        return "judged" if found.by == "model" else "proved"
    if is_newer and answer == "pass":
        return "holding"
    return "failed" if found.result == "fail" else "unverifiable"
