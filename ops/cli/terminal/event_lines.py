"""Describes a run's events in lines of plain text, as they happen."""

from functools import partial

from events import vocabulary as v
from events.state.steps import StepAttempt
from events.state.view import RunView
from events.text import Text, one_line
from ops.reports import wording
from ops.reports.numbers import count, spending
from ops.runs import outcome, progress, status
from ops.runs.roster import author_of, name_of


def notable(view: RunView, entry: v.Entry) -> str | None:
    """A line for an event that is important enough to print above the live tree."""
    name = partial(name_of, view.run)
    match event := entry.event:
        case v.Merged():
            return _with_title(f"{author_of(view.run, event)} merged", event.title)
        case v.Synced():
            return f"synced with {event.incoming.name} at {event.incoming.commit[:12]}"
        case v.SyncConflicted():
            return f"{event.incoming.name} conflicts with the work in {one_line(event.paths.head)}"
        case v.Admitted():
            return "its turn has come"
        case v.AgentEnded() if event.ending != "reported":
            return f"{name(event.agent)} {event.ending}: {one_line(event.summary.head)}"
        case v.Conflicted():
            return f"{name(event.agent)} has a conflict to resolve in {one_line(event.paths.head)}"
        case v.StepBegan() if event.again:
            return f"back to {event.step}"
        case v.StepBegan():
            return _plan_if_unseen(view, entry.position)
        case v.StepEnded() if event.why:
            ended = next(a for a in reversed(view.run.attempts) if a.position < entry.position)
            return "\n  ".join([event.why, *causes(view, ended)])
        case v.MilestoneEnded():
            return f"milestone done: {event.title}"
        case v.CriterionHeld():
            return f"{event.criterion} now holds"
        case v.Regressed():
            merge = view.run.branch.merge_of(event.commit)
            blame = f"{event.criterion} broke when {author_of(view.run, merge)} merged"
            return f"{_with_title(blame, merge.title)}. {wording.cause(view.text(event.evidence))}"
        case v.Flaked():
            return f"{event.criterion} is flaky: it both passed and failed on {event.commit[:12]}"
        case v.Assumed():
            return f"assumed: {one_line(event.text.head, 300)}"
        case v.Parked(on="api"):
            until = status.clock((event.until or 0) + entry.drift)
            return f"{name(event.agent)} waits until {until}: {event.detail}"
        case v.GenerationBegan(cause="note"):
            return f"{name(event.agent)} handed off to a new generation"
        case v.GenerationBegan(cause="forced"):
            return (
                f"{name(event.agent)} starts a new generation without a note. {event.why}".strip()
            )
        case v.Adapted(cause="history"):
            what = "is asked for a note on a shortened conversation"
            return f"{name(event.agent)} {what}. {event.detail}"
        case v.Adapted():
            return event.detail
        case v.CacheMissed(expected=False):
            tokens = count(event.tokens)
            return f"{name(event.agent)} missed the cache for {tokens} tokens: {event.cause}"
        case v.ExamClosed(breach=Text() as breach):
            return breach.head
        case v.HandedBack():
            return f"{name(event.agent)} got its work back: {one_line(event.breach.head, 300)}"
        case v.Reviewed() if event.objections:
            return f"the judge objects to the work ({event.objections})"
    return None


def detailed(view: RunView, entry: v.Entry) -> str | None:
    """A line for an event when output is piped, and so there is no live tree."""
    name = partial(name_of, view.run)
    match event := entry.event:
        case v.AgentStarted():
            return _with_title(f"{name(event.agent)} started", event.title)
        case v.ToolStarted():
            return f"{name(event.agent)} {event.tool} {event.about}".strip()
        case v.AgentEnded(ending="reported"):
            return f"{name(event.agent)} finished ({spending(view.run.agents[event.agent].tally)})"
        case v.Asked(agent=str(asker)) if view.spec.ask_timeout:
            return f"{name(asker)} asks: {one_line(event.text.head, 300)}"
        case v.Found(provisional=False):
            purpose = view.run.exams[event.exam].opened.purpose
            first_line = (event.hidden_evidence or event.evidence).head.partition("\n")[0]
            what = purpose if purpose == event.criterion else f"{purpose} {event.criterion}"
            return f"{what} {event.result}: {one_line(first_line)}"
    return notable(view, entry)


def _plan_if_unseen(view: RunView, position: int) -> str | None:
    """The plan, as the work begins, unless the person was asked about it or is about to be."""
    run, first = view.run, view.spec.workflow.first_work
    began = next((each.position for each in run.attempts if first and each.step == first.name), 0)
    is_seen = run.dialogue.is_plan_confirmed or view.spec.plan_only
    return (
        f"the plan:\n{progress.plan(view)}\n"
        if began == position and view.goal and not is_seen
        else None
    )


def _with_title(line: str, title: str) -> str:
    """A subagent's name has the title of its latest piece, which need not be said twice."""
    return line if f"({title})" in line else f"{line}: {title}"


def causes(view: RunView, attempt: StepAttempt) -> list[str]:
    """The criteria that failed in an attempt, and the judge's objections, a line each."""
    failures = [
        f for f in attempt.findings("verdict") + attempt.findings("gate") if f.result == "fail"
    ]
    causes = (wording.cause(outcome.evidence_of(view, f), f.by == "model") for f in failures)
    failed = [f"{found.criterion}: {cause}" for found, cause in zip(failures, causes, strict=True)]
    return failed + [f"objection: {one_line(each.text, 200)}" for each in view.objections(attempt)]
