"""What follows when the person's newer commits are merged: resolving, and judging again."""

from msgspec import structs

from coordinator import scheduling
from coordinator.facts import Facts
from coordinator.workflow.transitions import StepContext, give_up, redo
from events import vocabulary as v
from events.decision import NOTHING, Decision, record
from events.spec import Spec, Step
from events.state.run import RunState
from events.state.steps import Exam, StepAttempt


def resolving_role(spec: Spec) -> str | None:
    """The role that last changes the files in this workflow."""
    named = (step.role for step in reversed(spec.workflow.steps) if step.role)
    working = (spec.roles[each].delegate if spec.roles[each].delegates else each for each in named)
    return next((each for each in working if spec.roles[each].writes == "checkout"), None)


def start_resolver(run: RunState, facts: Facts) -> Decision:
    if not (conflict := run.branch.conflict):
        return NOTHING
    role = resolving_role(facts.spec)
    is_at_work = any(agent.start.resolves for agent in run.agents.live.values())
    if is_at_work or not (role and run.attempt):
        return NOTHING
    return scheduling.start_resolver(run, role, conflict.incoming.title)


def first_step(run: RunState, facts: Facts) -> Step:
    """A run that was reopened only to sync goes straight to its verdict."""
    workflow = facts.spec.workflow
    return workflow.verdicts[-1] if run.reopened > run.followed_up else workflow.steps[0]


def judge_again(context: StepContext) -> Decision | None:
    """Go back to the verdict if a sync came after it, since it has not seen the merged files."""
    run, step, workflow = context.run, context.step, context.facts.spec.workflow
    if (lost := run.branch.unresolved) and run.reopened > max(run.followed_up, run.branch.moved):
        return give_up(context, f"The conflicts with {lost.incoming.name} were not resolved.")
    if not run.branch.synced:
        return None
    if step.exam != "verdict":
        if step not in workflow.after(workflow.verdicts[-1]):
            return None
        step = workflow.verdicts[-1]
    began = next(each.position for each in reversed(run.attempts) if each.step == step.name)
    if began > run.branch.synced:
        return None
    return NOTHING if context.is_under_way else redo(context, step.name)


def carry_over(context: StepContext) -> Decision | None:
    """Reuse the judge agent's findings after a sync that left the run's work as it was.

    The goal must have a check, or nothing at all would have looked at the merged files.
    """
    run, attempt = context.run, context.attempt
    earlier = _last_opinion(run) if any(each.command for each in context.roadmap.due) else None
    if not earlier or earlier.commit == attempt.commit or earlier.milestone != attempt.milestone:
        return None
    carried = [_carried(run, earlier, exam) for exam in attempt.exams_for("verdict")]
    events = [event for each in carried for event in each or ()]
    return record(*events) if events and None not in carried else None


def _last_opinion(run: RunState) -> StepAttempt | None:
    for attempt in reversed(run.attempts[:-1]):
        if attempt.position < run.wishes_changed or not run.branch.has_same_work_as(attempt.commit):
            break
        if attempt.reviews or any(each.by == "model" for each in attempt.findings("verdict")):
            return attempt
    return None


def _carried(run: RunState, earlier: StepAttempt, exam: Exam) -> list[v.Event] | None:
    """All that the exam leaves to a judge agent, or None if the earlier one did not grant it."""
    events: list[v.Event] = []
    before = {each.criterion: each for each in earlier.findings("verdict")}
    for criterion in exam.undecided:
        found, now = before.get(criterion), exam.findings.get(criterion)
        if not found or found.result == "fail" or (now and now.depends_on != found.depends_on):
            return None
        kept = (each for each in run.exams.attachments(found) if not each.is_output)
        events += [structs.replace(each, exam=exam.id) for each in kept]
        judged_on = found.judged_on or earlier.commit
        events.append(structs.replace(found, exam=exam.id, judged_on=judged_on))
    if exam.awaits_review:
        if earlier.objections or not earlier.reviews:
            return None
        judged_on = earlier.reviews[0].judged_on or earlier.commit
        events.append(structs.replace(earlier.reviews[0], exam=exam.id, judged_on=judged_on))
    return events
