"""Runs checks after each merge, finds the merge that broke one, and tells the lead.

One exam is open at a time, so commits are skipped when merges come faster than results.
"""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator import routing
from coordinator.facts import Facts
from events import vocabulary as v
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion
from events.state.checks import CheckHistory
from events.state.following import QUICK_SECONDS, followed
from events.state.run import RunState

# A piece is blamed only after so many failures on its commit, to rule out a flaky check.
FAILURES_TO_BLAME, FAILURES_IF_SLOW = 3, 2


class Trace(NamedTuple):
    """Where the search for a regression stands: a commit to try, or the one that caused it."""

    height: int
    is_cause: bool = False


def mark_flaky(run: RunState, _: Facts) -> Decision:
    return record(
        *(
            v.Flaked(criterion, run.branch.commit_at(history.flaked_at))
            for criterion, history in run.checks.histories.items()
            if history.flaked_at is not None and criterion not in run.checks.flaky
        )
    )


def follow_head(run: RunState, facts: Facts) -> Decision:
    """Run the next check on the branch, or record what the results so far show.

    This happens only under a lead, which can act on them. Any other agent merges once, and a
    verdict follows.
    """
    lead, checks = run.step_agent, run.checks
    if not (lead and facts.spec.roles[lead.role].delegates and run.branch.merges):
        return NOTHING
    criteria = followed(run, facts.spec, facts.criteria(run))
    if not criteria or checks.head_exams:
        return NOTHING
    holding = (each for each in criteria if each.id in checks.holding)
    traces = {each: found for each in holding if (found := trace(checks.histories[each.id]))}
    if news := _news(run, criteria, traces):
        return record(*news)
    if traces:
        height = next(iter(traces.values())).height
        return _check(run, height, [each for each in traces if traces[each].height == height])
    reached = min(max(checks.histories[each.id].runs, default=-1) for each in criteria)
    if reached > checks.followed_to:
        return record(v.HeadChecked(run.branch.commit_at(reached)))
    head = len(run.branch.merges)
    # The commit before a regression is the last good one, if the other checks hold there too.
    before = (run.branch.height(each.commit) - 1 for each in checks.regressions.values())
    for height in filter(None, [head, *before]):
        if untried := [each for each in criteria if height not in checks.histories[each.id].runs]:
            return _check(run, height, untried)
    return NOTHING


def trace(history: CheckHistory) -> Trace | None:
    """The next step of the bisection, if a check that passed fails on the newest commit tried."""
    answers = history.answers()
    good = max((height for height, answer in answers.items() if answer != "fail"), default=None)
    bad = next((height for height in answers if good is not None and height > good), None)
    if good is None or bad is None:
        return None
    if untried := [height for height in range(good + 1, bad) if height not in history.runs]:
        return Trace(untried[len(untried) // 2])
    needed = FAILURES_TO_BLAME if history.seconds < QUICK_SECONDS else FAILURES_IF_SLOW
    if len(history.runs[bad]) < needed:
        return Trace(bad)
    # A pass from before the failure says little: the network or the date may have changed since.
    first_failure = min(history.runs[height][0].opened for height in answers if height >= bad)
    return Trace(good) if history.runs[good][-1].opened < first_failure else Trace(bad, True)


def _news(
    run: RunState, criteria: Sequence[GoalCriterion], traces: dict[GoalCriterion, Trace]
) -> list[v.CheckNews]:
    news: list[v.CheckNews] = []
    for criterion, found in traces.items():
        if found.is_cause:
            ran = run.checks.histories[criterion.id].with_result(found.height, "fail")[-1].event
            commit = run.branch.commit_at(found.height)
            news.append(v.Regressed(criterion.id, commit, ran.evidence, ran.output))
    for criterion in (each for each in criteria if each.id not in run.checks.holding):
        history = run.checks.histories[criterion.id]
        newest = max(history.runs, default=0)
        if history.with_result(newest, "pass"):
            news.append(v.CriterionHeld(criterion.id, run.branch.commit_at(newest)))
    return news


def _check(run: RunState, height: int, criteria: Sequence[GoalCriterion]) -> Decision:
    streams = {each.id: routing.baseline_stream(run, each) for each in criteria}
    return routing.open_exams(run, "head", run.branch.commit_at(height), streams)
