"""How a criterion stands now, by the latest verdict or by its check on a later commit."""

from typing import Literal, get_args

from events.state.run import RunState

# What needs a look comes first.
Standing = Literal["broken", "failed", "unverifiable", "open", "holding", "judged", "proved"]

STANDINGS: tuple[Standing, ...] = get_args(Standing)
HOLDS = STANDINGS[STANDINGS.index("holding") :]


def standing(run: RunState, criterion: str) -> Standing:
    """Only a verdict proves. A check that passes without one is holding."""
    if criterion in run.checks.regressions:
        return "broken"
    height, answer = run.checks.histories[criterion].latest
    found = run.findings.get(criterion)
    if found is None:
        return "holding" if answer == "pass" else "open"
    is_newer = height > run.branch.height(run.exams.commit_of(found))
    if is_newer and answer == "fail":
        return "failed"
    if found.result == "pass":
        return "judged" if found.by == "model" else "proved"
    if is_newer and answer == "pass":
        return "holding"
    return "failed" if found.result == "fail" else "unverifiable"
