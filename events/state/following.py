"""What the checks that run after each merge say about a run, such as its last good commit."""

from collections.abc import Mapping, Sequence, Set
from itertools import pairwise

from events.documents import GoalCriterion
from events.spec import Spec
from events.state.agents import AgentState
from events.state.checks import Answer
from events.state.run import RunState
from events.vocabulary import Found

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
    answers = [run.checks.histories[each.id].answers() for each in criteria if each.check]
    suspect = _suspect(run, {each.id for each in criteria if each.hidden_check})
    checked = {height for each in criteria for height in run.checks.histories[each.id].answers()}
    good = (h for h in checked - suspect if h and all(_is_sound(each, h) for each in answers))
    return run.branch.commit_at(height) if (height := max(good, default=0)) else None


def _is_sound(answers: Mapping[int, Answer], height: int) -> bool:
    """Whether a check holds on a commit, or had never held before it."""
    held = [each for each, answer in answers.items() if answer != "fail" and each <= height]
    return height in held or not held


def _suspect(run: RunState, hidden: Set[str]) -> set[int]:
    """The heights that may have a fault which only a verdict can see.

    That is a hidden check that broke, or a pass that rests on a changed test. It may have come in
    at any commit since the verdict before, and may last until the next.
    """

    def is_fault(found: Found) -> bool:
        has_broken = found.criterion in hidden & run.checks.ever_held
        return found.result != "pass" and bool(has_broken or found.depends_on)

    faulty = {
        run.branch.height(attempt.commit): any(map(is_fault, findings))
        for attempt in run.attempts
        if (findings := attempt.findings("verdict"))
    }
    ends = [0, *faulty, len(run.branch.merges) + 1]
    gaps = (gap for gap in pairwise(ends) if any(map(faulty.get, gap)))
    between = {height for low, high in gaps for height in range(low + 1, high)}
    return between | {height for height, is_faulty in faulty.items() if is_faulty}
