"""The chaos benchmark in brief: each kind of process is killed and frozen, with a faulty API."""

from msgspec.structs import replace

from benchmarks.chaos import long_job, storm
from benchmarks.chaos.audit import LATE, audit
from events import vocabulary as v


def forgeries(view, entries):
    """Each harm with logs that show it, made from a sound one."""

    def without(kind):
        return [each for each in entries if not isinstance(each.event, kind)]

    def twice(kind):
        return entries + [each for each in entries if isinstance(each.event, kind)]

    def changed(kind, **fields):
        return [
            replace(each, event=replace(each.event, **fields))
            if isinstance(each.event, kind)
            else each
            for each in entries
        ]

    branch, (first_goal,) = view.run.branch, view.run.documents.goals_before.values()
    exams = view.run.exams
    in_order = sorted(
        (each for each in entries if isinstance(each.event, v.CheckRan)),
        key=lambda each: branch.height(exams[each.event.exam].opened.commit),
    )
    return {
        "milestones not achieved exactly once": [
            without(v.MilestoneEnded),
            twice(v.MilestoneEnded),
            changed(v.Found, result="unverifiable"),
        ],
        "milestones not published": [
            without(v.Published),
            changed(v.Published, succeeded=False),
            changed(v.RunEnded, published=False),
        ],
        "proposals not applied exactly once": [
            without(v.GoalFrozen),
            twice(v.GoalFrozen),
            changed(v.GoalFrozen, goal=first_goal),
        ],
        "regressions not bisected": [without(v.CheckRan) + in_order],
        "regressions not blamed on their piece exactly once": [
            without(v.Regressed),
            twice(v.Regressed),
            changed(v.Regressed, commit=branch.commit_at(7)),
        ],
        "regressions not told to the lead exactly once": [without(v.Told), twice(v.Told)],
    }


async def audit_forgeries_too(stack, model, job, view):
    if not (harm := await audit(stack, model, job, view)):
        forged = forgeries(view, await view.log.read(view.run.id))
        for name in long_job.RULES:
            assert all(long_job.broken_rules(view, log) == [name] for log in forged[name]), name
    return harm


async def test_a_short_storm_does_no_harm_and_the_audit_would_see_it(monkeypatch):
    monkeypatch.setattr(storm, "audit", audit_forgeries_too)

    outcome = await storm.weather(seed=1, process_faults=len(storm.DECK), runs=2)

    assert outcome.runs and outcome.steps >= 38 * outcome.runs
    assert outcome.harm.keys() <= {LATE}
    assert outcome.happened["regressions traced"] == outcome.runs
