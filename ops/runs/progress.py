"""How far a run has come: its milestones, its parts so far, and its plan as the person reads it."""

from itertools import zip_longest
from typing import Literal, NamedTuple

from msgspec import structs

from events.documents import Brief, GoalCriterion
from events.money import Tally
from events.state.parts import Part
from events.state.roadmap import Roadmap
from events.state.view import RunView
from ops.runs.outcome import text_of
from subagent_worker.boundaries.enforcing import boundaries_of

MilestoneState = Literal["pending", "working", "achieved"]


class MilestoneProgress(NamedTuple):
    title: str
    state: MilestoneState
    criteria: list[str]
    tally: Tally


class PartProgress(NamedTuple):
    part: Part
    request: str  # What the person asked for.
    milestone: str | None
    state: str  # An outcome, "working" for a milestone that ended with a doubt, or the run's state.
    failures: list[str]
    account: str


def parts(view: RunView) -> list[PartProgress]:
    """The whole run so far, oldest first."""
    run, roadmap = view.run, view.roadmap
    states = {each.title: each.state for each in milestones(view)}
    shown = []
    for part, later in zip_longest(run.parts, run.parts[1:]):
        milestone = part.milestone or (None if later else roadmap.current)
        state = states.get(milestone or "", "achieved") if later else run.state
        failures = [
            each.why or (part.ended.reason if part.ended else f"{each.step} failed.")
            for each in part.failures
        ]
        shown.append(
            PartProgress(
                part,
                run.title if part.kind == "task" else view.text(part.words),
                milestone if len(roadmap.titles) > 1 else None,
                part.ended.outcome if part.ended else state,
                failures,
                _account(view, part.position, later.position if later else run.position + 1),
            )
        )
    return shown


def _account(view: RunView, start: int, end: int) -> str:
    """The summary in the last report of work that began between these positions."""
    for attempt in reversed(view.run.attempts):
        is_work = not view.spec.workflow.step(attempt.step).produces
        ending = attempt.ending
        if ending and ending.ending != "stopped" and is_work and start <= attempt.position < end:
            return view.text(ending.summary)
    return ""


def milestones(view: RunView) -> list[MilestoneProgress]:
    """Work that belongs to no milestone of the planner's is one, with the run's title."""
    run, roadmap = view.run, view.roadmap
    if view.goal is None:
        return []
    titles: list[str | None] = [*roadmap.titles]
    if not titles or (not roadmap.remaining and run.followed_up > run.milestones.position):
        titles.append(None)
    return [_milestone(view, title, roadmap.of(title), roadmap.current) for title in titles]


def plan(view: RunView) -> str:
    """The brief, the milestones with their checks, and the boundaries, in Markdown."""
    shown = (structs.replace(each, text=text_of(each)) for each in view.criteria)
    goal = Roadmap(view.run, list(shown)).outline(GoalCriterion.markdown)
    may_change = ", ".join(view.goal.may_change if view.goal else ())
    sections = {
        "Criteria": goal,
        "A clean copy is first set up with": [view.setup] if view.setup else [],
        "Existing tests that may change": [may_change] if may_change else [],
        "Boundaries that code enforces": [f"- {each}" for each in boundaries_of(view)],
    }
    brief = "" if view.wanted == Brief(view.spec.task) else view.wanted.markdown()
    parts = ("\n".join([f"## {title}", *lines]) for title, lines in sections.items() if lines)
    return "\n\n".join(filter(None, [brief, *parts]))


def _milestone(
    view: RunView, title: str | None, criteria: list[GoalCriterion], current: str | None
) -> MilestoneProgress:
    run, ids = view.run, [each.id for each in criteria]
    state: MilestoneState
    if ended := run.milestones.ended.get(title or ""):
        # One that ended with a doubt is achieved only by the last verdict.
        passed = {f.criterion for f in ended.verdict.findings("verdict") if f.result == "pass"}
        is_proved = passed.issuperset(ids) and not ended.verdict.is_unreviewed
        state, tally = "achieved" if is_proved else "working", ended.tally
    elif title == current:
        first = view.spec.workflow.first_work
        has_begun = first and any(
            a.step == first.name and (a.agent or a.result) for a in run.attempts
        )
        state, tally = "working" if has_begun else "pending", run.milestones.tally
    else:
        state, tally = "pending", Tally()
    return MilestoneProgress(
        title or run.title, "achieved" if run.state == "achieved" else state, ids, tally
    )
