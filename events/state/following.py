"""What the checks that follow the head say about a run."""

from collections.abc import Sequence
from itertools import pairwise

from events.documents import GoalCriterion
from events.spec import Spec
from events.state.agents import AgentState
from events.state.checks import CheckHistory
from events.state.run import RunState

QUICK_SECONDS = 60.0


def followed(run: RunState, spec: Spec, criteria: Sequence[GoalCriterion]) -> list[GoalCriterion]:
    """The criteria whose checks run after merges: the visible ones that a judge can run."""

    def can_run(criterion: GoalCriterion) -> bool:
        before = run.exams.baseline.get(criterion.id)
        return before.result != "unverifiable" if before else not criterion.needs

    return [each for each in criteria if spec.follow_head and each.check and can_run(each)]


def report_waits_until(
    run: RunState, criteria: Sequence[GoalCriterion], child: AgentState
) -> float | None:
    """How long a subagent's report is held back, for quick checks of its merge to come with it.

    `criteria` are those that are followed. Checks that go silent for a minute hold nothing.
    """
    checks = run.checks
    seconds = sum(checks.histories[each.id].seconds for each in criteria)
    if not criteria or child.merged <= checks.followed_to or seconds >= QUICK_SECONDS:
        return None
    return max(child.ended_at or 0, checks.last_ran_at) + QUICK_SECONDS


def last_good(run: RunState, criteria: Sequence[GoalCriterion]) -> str | None:
    """The newest commit of the work that was checked, and on which no criterion had regressed."""
    if run.state == "achieved":
        return run.branch.head
    checked = max(run.checks.followed_to, run.checks.judged_to)
    broken = {
        height for each in criteria for height in _broken(run.checks.histories[each.id], checked)
    }
    good = next((height for height in range(checked, 0, -1) if height not in broken), None)
    return run.branch.commit_at(good) if good else None


def _broken(history: CheckHistory, newest: int) -> list[int]:
    """After a check's first pass: where it failed, and the skipped commits on either side."""
    answers = history.answers()
    first = next((height for height, answer in answers.items() if answer != "fail"), None)
    known = [height for height in answers if first is not None and height >= first]
    failed = [height for height in known if answers[height] == "fail"]
    gaps = [gap for gap in pairwise([*known, newest + 1]) if "fail" in map(answers.get, gap)]
    return [*failed, *(height for low, high in gaps for height in range(low + 1, high))]
