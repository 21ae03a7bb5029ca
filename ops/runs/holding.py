"""What holds now, by the latest verdict or by a check on a later commit."""

from typing import Literal, NamedTuple

from events.state.run import RunState
from ops.runs.roster import name_of


class CriterionStanding(NamedTuple):
    result: Literal["pass", "fail", "unverifiable", "pending"]
    note: str = ""


def standing(run: RunState, criterion: str) -> CriterionStanding:
    if regression := run.checks.regressions.get(criterion):
        culprit = name_of(run, run.branch.merge_of(regression.commit).agent)
        return CriterionStanding("fail", f"broken by {culprit}")
    note = "flaky" * (criterion in run.checks.flaky)
    height, answer = run.checks.histories[criterion].latest
    found = run.findings.get(criterion)
    if found and (answer is None or run.branch.height(run.exams.commit_of(found)) >= height):
        is_judged = (found.result, found.by) == ("pass", "model")
        return CriterionStanding(found.result, "judged, not proved" if is_judged else note)
    if answer == "pass":
        return CriterionStanding("pass", note)
    has_failed = answer == "fail" and height > 0  # Before any work, a check is expected to fail.
    return CriterionStanding("fail" if has_failed else "pending", note)
