"""Sends each criterion of an exam to a judge whose machine can decide it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from events.commands import JUDGE, Command, judge_stream
from events.decision import Decision
from events.documents import CHECKS_ONLY, GoalCriterion, Machine
from events.state.run import RunState
from events.vocabulary import ExamOpened, Purpose


def route(criterion: GoalCriterion, machines: Sequence[Machine]) -> str | None:
    """The stream of a machine that offers all that the criterion needs.

    A program may be on the run's PATH without being on the judge's, so it is a preference here,
    and the judge looks for it. So is a platform that is only mentioned, which the judge may waive.
    """
    needs, fixed = {*criterion.needs, *criterion.mentions}, criterion.fixed_needs
    able = [m for m in machines if fixed <= m.offers and (m.has_model or criterion.command)]
    best = min(able, key=lambda m: (len(needs - m.offers), not m.has_model, m.name), default=None)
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


def review_stream(criteria: Sequence[GoalCriterion], streams: Mapping[str, str]) -> str:
    """The stream for the one review: if possible, one whose agent has a criterion to decide."""
    in_order = (streams[each.id] for each in sorted(criteria, key=lambda c: bool(c.command)))
    return next((each for each in in_order if not each.endswith(CHECKS_ONLY)), JUDGE)


def open_exams(
    run: RunState,
    purpose: Purpose,
    commit: str,
    streams: Mapping[str, str],
    reviewed_on: str | None = None,
    milestone: str | None = None,
) -> Decision:
    """Open one exam for each stream. The one on the stream `reviewed_on` has the review."""
    routes: dict[str, list[str]] = defaultdict(list)
    for criterion, stream in streams.items():
        routes[stream].append(criterion)
    if reviewed_on:
        routes.setdefault(reviewed_on, [])
    opened = tuple(
        ExamOpened(f"exam-{n}", purpose, commit, stream, (*ids,), stream == reviewed_on, milestone)
        for n, (stream, ids) in enumerate(routes.items(), len(run.exams) + 1)
    )
    return Decision(opened, tuple(Command(each.stream, run.id, each.exam) for each in opened))
