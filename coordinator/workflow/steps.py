"""Moves a run through the steps of its workflow. No step is known by name.

Each step passes through the stages in `advance`. A stage returns None once it is complete, and
otherwise what to do now, which may be nothing.
"""

from typing import Literal

from coordinator import scheduling
from coordinator.facts import Facts
from coordinator.workflow import agreeing, exams, syncing
from coordinator.workflow.transitions import (
    StepContext,
    give_up,
    next_step,
    publish,
    redo_if_unread,
    retry,
)
from events.decision import NOTHING, Decision, record
from events.state.run import RunState
from events.vocabulary import MilestoneEnded, StepBegan, StepEnded


def advance(run: RunState, facts: Facts) -> Decision:
    workflow = facts.spec.workflow
    if run.attempt is None:
        return record(StepBegan(syncing.first_step(run, facts).name))
    if run.dialogue.asks_about_new_plan or run.branch.conflict:
        return NOTHING
    context = StepContext(run, facts, workflow.step(run.attempt.step), run.attempt)
    act = {"baseline": exams.baseline, "verdict": exams.verdict, None: _work}[context.step.exam]
    before = (syncing.judge_again, _skip_if_done, agreeing.stop_after_plan, _condition)
    for stage in (*before, act, _gate, agreeing.confirm, _end_milestone):
        if (decision := stage(context)) is not None:
            return decision
    return next_step(context)


def _has_its_document(context: StepContext) -> bool:
    produces, documents = context.step.produces, context.run.documents
    is_outdated = produces == "goal" and documents.needs_plan
    return bool(produces and getattr(documents, produces)) and not is_outdated


def _skip_if_done(context: StepContext) -> Decision | None:
    untouched = context.attempt.agent is None and context.attempt.cause is None
    return next_step(context, "skipped") if untouched and _has_its_document(context) else None


def _condition(context: StepContext) -> Decision | None:
    if context.step.when is None or context.attempt.cause:
        return None
    passed = exams.probe(context, "condition")
    if isinstance(passed, Decision):
        return passed
    if passed:
        return None
    return _end_milestone(context, "skipped") or next_step(context, "skipped")


def _work(context: StepContext) -> Decision | None:
    run, step = context.run, context.step
    if step.role is None:
        return None
    if run.agents.live or run.dispatches.pending:
        return NOTHING
    if context.attempt.agent is None:
        if step.conversation == "continued" and step.name in run.agents.by_step:
            return scheduling.continue_agent(run, run.agents.by_step[step.name])
        return scheduling.start_step_agent(run, step.role, step.name)

    ending = run.agents[context.attempt.agent].ending
    assert ending, "No agent is live, so this one has ended."
    if ending.ending == "failed":
        return give_up(context, f"{ending.agent} failed: {ending.summary.head}", "failed")
    if step.produces:
        if _has_its_document(context):
            return None
        if run.documents.needs_plan:
            return agreeing.revise(context)
        if len(context.earlier_failures) >= step.retries:
            return give_up(context, f"{ending.agent} gave no {step.produces}.", "failed")
        return retry(context, f"There was no {step.produces}")
    # Unfinished work may still be good enough, if something will check it.
    checked = step.gate or any(later.exam == "verdict" for later in context.later_steps)
    if ending.ending == "reported" or checked:
        return None
    return retry(context, f"{ending.agent} had not finished")


def _gate(context: StepContext) -> Decision | None:
    if context.step.gate is None:
        return None
    passed = exams.probe(context, "gate")
    if isinstance(passed, Decision):
        return passed
    if back := redo_if_unread(context):
        return back
    return None if passed else retry(context, f"The gate of {context.step.name} still fails")


def _end_milestone(
    context: StepContext, result: Literal["done", "skipped"] = "done"
) -> Decision | None:
    """After a milestone's last verdict, publish the branch and go back to work on the next."""
    run, title = context.run, context.roadmap.current
    verdicts = context.facts.spec.workflow.verdicts
    if title is None or context.step not in verdicts[-1:]:
        return None
    if not context.roadmap.interim:
        return record(MilestoneEnded(title))
    if run.branch.awaits_publishing:
        return publish(run)
    assert verdicts[0].back_to, "A verdict without it is not valid."
    ended = StepEnded(context.step.name, result)
    return record(MilestoneEnded(title), ended, StepBegan(verdicts[0].back_to))
