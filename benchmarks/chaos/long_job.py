"""What the log of a finished run must show of its milestones, its proposal and its regression."""

from collections import Counter

from benchmarks.chaos.workload import CORRECTED, CULPRIT, GUARD, MILESTONES, MISTYPED
from events import vocabulary as v
from events.documents import Goal


def broken_rules(view, entries):
    return [harm for harm, holds in RULES.items() if not holds(view, entries)]


def happened(view, entries):
    return Counter(
        {
            "milestones ended": len(_events(entries, v.MilestoneEnded)),
            "proposals applied": sum(each.amended for each in _events(entries, v.GoalFrozen)),
            "regressions traced": len(_events(entries, v.Regressed)),
            "skipped commits tried by bisection": len(_bisected(view, entries)),
        }
    )


def _ends_each_milestone_once(view, entries):
    """And only after a verdict on its commit, in which every criterion passed."""
    ended, height, results = [], None, set()
    for entry in entries:
        match entry.event:
            case v.ExamOpened(purpose="verdict", commit=commit):
                height, results = view.run.branch.height(commit), set()
            case v.Found(result=result):
                results.add(result)
            case v.MilestoneEnded(title):
                ended.append((title, height, {*results}))
    return ended == [(title, height, {"pass"}) for title, height in MILESTONES.items()]


def _publishes_each_milestone(view, entries):
    """The first before the work goes on, and the last as the run ends."""
    first = v.Published(view.run.branch.commit_at(MILESTONES["First"]), succeeded=True)
    order = _events(entries, v.Published | v.MilestoneEnded)
    (end,) = _events(entries, v.RunEnded)
    return order[:1] == [first] and order.count(first) == 1 and end.published


def _applies_the_proposal_once(view, entries):
    asked = [each for each in _events(entries, v.Asked) if each.proposal]
    amended = [each for each in _events(entries, v.GoalFrozen) if each.amended]
    if not len(asked) == len(amended) == 1:
        return False
    checks = {each.id: each.check for each in view.document(amended[0].goal, Goal).criteria}
    return MISTYPED not in checks and [*checks.values()].count(CORRECTED["check"]) == 1


def _blames_the_culprit_once(view, entries):
    broke = next((each.commit for each in view.run.branch.merges if each.agent == CULPRIT), None)
    blamed = [(each.criterion, each.commit) for each in _events(entries, v.Regressed)]
    return blamed == [(GUARD, broke)]


def _tells_the_lead_once(view, entries):
    told = (view.text(each.text) for each in _events(entries, v.Told) if each.agent == "lead")
    return "".join(told).count(f"{GUARD} broke when {CULPRIT} ") == 1


def _bisected(view, entries):
    """The heights at which the guard first ran after it had run on a later commit."""
    tried, skipped = {0}, []
    for ran in (each for each in _events(entries, v.CheckRan) if each.criterion == GUARD):
        height = view.run.branch.height(view.run.exams[ran.exam].opened.commit)
        if height not in tried and height < max(tried):
            skipped.append(height)
        tried.add(height)
    return skipped


def _events(entries, kind):
    return [entry.event for entry in entries if isinstance(entry.event, kind)]


# Each harm, and what holds in a run without it.
RULES = {
    "milestones not achieved exactly once": _ends_each_milestone_once,
    "milestones not published": _publishes_each_milestone,
    "proposals not applied exactly once": _applies_the_proposal_once,
    "regressions not bisected": _bisected,
    "regressions not blamed on their piece exactly once": _blames_the_culprit_once,
    "regressions not told to the lead exactly once": _tells_the_lead_once,
}
