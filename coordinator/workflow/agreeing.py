"""Agreeing on a plan with the person: confirming it, stopping at it, and planning again."""

from coordinator import scheduling
from coordinator.facts import Facts
from coordinator.workflow.transitions import StepContext, ask, redo
from events.decision import NOTHING, Decision, record
from events.spec import Step
from events.state.run import RunState
from events.vocabulary import RunPaused

PLAN_IS_READY = "The plan is ready, and no work has started."


def confirm(context: StepContext) -> Decision | None:
    step, question = context.step, context.attempt.question
    if question is None:
        if not (_brief_to_confirm(context) or _confirms_alone(context)):
            return None
        what = {"goal": "this plan", "brief": "this brief", None: f"the result of {step.name}"}
        text = f"Is {what[step.produces]} right? Say yes, or what to change."
        return ask(context, "confirm", text, "yes")
    if question.answer:
        return None if question.answer.agreed else revise(context)
    return None if context.run.documents.amended > question.position else NOTHING


def revise(context: StepContext) -> Decision:
    """Do the step again. An objection to a plan may be to its brief, so that is redone first."""
    question = context.attempt.question
    brief_step = _brief_to_confirm(context) if question and question.answer else None
    return redo(context, (brief_step or context.step).name)


def stop_after_plan(context: StepContext) -> Decision | None:
    spec = context.facts.spec
    is_due = spec.plan_only and context.step == spec.workflow.first_work
    if is_due and not context.run.paused_after_plan:
        return record(RunPaused(PLAN_IS_READY, after_plan=True))
    return None


def replan(run: RunState, facts: Facts) -> Decision:
    """Have the planner work beside the lead, if the brief has changed after the planner's step."""
    planner = run.agents.get(run.documents.planner or "")
    if not (run.documents.needs_plan and planner and planner.ending and run.attempt):
        return NOTHING
    workflow = facts.spec.workflow
    step = workflow.step(run.attempt.step)
    is_later = step in workflow.after(workflow.step(planner.step))
    return scheduling.continue_agent(run, planner) if is_later and not step.exam else NOTHING


def _brief_to_confirm(context: StepContext) -> Step | None:
    """The step whose brief the person has yet to confirm, which they do together with the goal."""
    run, spec = context.run, context.facts.spec
    is_spared = spec.unattended or spec.plan_only or run.reopened or run.dialogue.is_plan_confirmed
    if is_spared or context.step.produces != "goal":
        return None
    steps = (step for step in spec.workflow.steps if step.confirm and step.produces == "brief")
    return next((step for step in steps if step.name in run.agents.by_step), None)


def _confirms_alone(context: StepContext) -> bool:
    step, spec = context.step, context.facts.spec
    if step.produces == "brief" and any(later.produces == "goal" for later in context.later_steps):
        return False
    is_shown_at_pause = spec.plan_only and step.produces
    return step.confirm and not (spec.unattended or is_shown_at_pause)
