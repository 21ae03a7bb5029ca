"""Sends each criterion of an exam to a judge whose machine can decide it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from events.commands import JUDGE, Command, judge_stream
from events.decision import Decision
from events.documents import GoalCriterion, Machine
from events.state.run import RunState
from events.vocabulary import ExamOpened, Purpose


def route(criterion: GoalCriterion, machines: Sequence[Machine]) -> str | None:
    """The stream of a machine that offers all that the criterion needs.

    A program may be on the run's PATH without being on the judge's, so it is a preference here,
    and the judge looks for it. So is a platform that is only mentioned, which the judge may waive.
    """
    needs = {*criterion.needs, *criterion.mentions}
    fixed = {need for need in needs - {*criterion.mentions} if not need.startswith("program:")}
    able = [machine for machine in machines if fixed <= machine.offers]
    best = min(able, key=lambda machine: (len(needs - machine.offers), machine.name), default=None)
    return judge_stream(best.name) if best and needs else None


def baseline_stream(run: RunState, criterion: GoalCriterion) -> str:
    """The judge stream that ran this criterion's baseline, or else the shared one."""
    found = run.exams.baseline.get(criterion.id)
    return run.exams[found.exam].opened.stream if found else JUDGE


def streams_for(
    run: RunState, criteria: Sequence[GoalCriterion], machines: Sequence[Machine]
) -> dict[str, str]:
    """Each criterion's stream, by its id."""
    needed = {each.id: route(each, machines) for each in criteria}
    # A judge agent that must work on some machine also decides what any machine could.
    agents = next(filter(None, (needed[each.id] for each in criteria if not each.command)), JUDGE)
    return {
        each.id: needed[each.id] or (baseline_stream(run, each) if each.command else agents)
        for each in criteria
    }


def open_exams(
    run: RunState,
    purpose: Purpose,
    commit: str,
    streams: Mapping[str, str],
    reviewed_with: str | None = None,
    milestone: str | None = None,
) -> Decision:
    """One exam for each stream. The one with the criterion `reviewed_with` has the review."""
    routes: dict[str, list[str]] = defaultdict(list)
    for criterion, stream in streams.items():
        routes[stream].append(criterion)
    opened = tuple(
        ExamOpened(f"exam-{n}", purpose, commit, stream, (*ids,), reviewed_with in ids, milestone)
        for n, (stream, ids) in enumerate(routes.items(), len(run.exams) + 1)
    )
    return Decision(opened, tuple(Command(each.stream, run.id, each.exam) for each in opened))
