"""Interprets a run's recorded workflow. No step is known by name.

A step is a row of stages. Each returns None once it is behind the run, and otherwise what to do
now, which may be nothing.
"""

from coordinator import exams, scheduling
from coordinator.decision import NOTHING, Decision, Facts, record
from coordinator.moves import Place, ask, give_up, go_on, hear_out, redo, retry
from events.folds.run import Run
from events.vocabulary import StepBegan


def advance(run: Run, facts: Facts) -> Decision:
    workflow = facts.spec.workflow
    if run.visit is None or run.visit.position < run.reopened:
        return record(StepBegan(workflow.steps[0].name))
    at = Place(run, facts, workflow.step(run.visit.step), run.visit)
    act = {"baseline": exams.baseline, "verdict": exams.verdict, None: _work}[at.step.exam]
    for stage in (_skip_if_done, _condition, act, _gate, _confirm):
        if (decision := stage(at)) is not None:
            return decision
    return go_on(at)


def _has_its_document(at: Place) -> bool:
    return bool({"brief": at.run.brief, "goal": at.run.goal, None: None}[at.step.produces])


def _skip_if_done(at: Place) -> Decision | None:
    untouched = at.visit.agent is None and at.visit.cause is None
    return go_on(at, "skipped") if untouched and _has_its_document(at) else None


def _condition(at: Place) -> Decision | None:
    if at.step.when is None or at.visit.cause:
        return None
    passed = exams.probe(at, "condition")
    if isinstance(passed, Decision):
        return passed
    return None if passed else go_on(at, "skipped")


def _work(at: Place) -> Decision | None:
    run, step = at.run, at.step
    if step.role is None:
        return None
    if run.live or run.pending:
        return NOTHING
    if at.visit.agent is None:
        if step.conversation == "continued" and step.name in run.leaders:
            return scheduling.continue_agent(run, run.leaders[step.name])
        return scheduling.start_leader(run, step.role, step.name)

    ending = run.agents[at.visit.agent].ending
    assert ending, "No agent is live, so this one has ended."
    if ending.ending == "failed":
        return give_up(at, f"{ending.agent} failed: {ending.summary.head}", "failed")
    if step.produces:
        if _has_its_document(at):
            return None
        if len(at.earlier_failures) >= step.retries:
            return give_up(at, f"{ending.agent} gave no {step.produces}.", "failed")
        return retry(at, f"There was no {step.produces}")
    # Unfinished work may still be good enough, if something will check it.
    checked = step.gate or any(later.exam == "verdict" for later in at.later_steps)
    if ending.ending == "reported" or checked:
        return None
    return retry(at, f"{ending.agent} had not finished")


def _gate(at: Place) -> Decision | None:
    if at.step.gate is None:
        return None
    passed = exams.probe(at, "gate")
    if isinstance(passed, Decision):
        return passed
    if back := hear_out(at):
        return back
    return None if passed else retry(at, f"The gate of {at.step.name} still fails")


def _confirm(at: Place) -> Decision | None:
    if not at.step.confirm or at.facts.spec.unattended:
        return None
    question = at.visit.question
    if question is None:
        what = f"this {at.step.produces}" if at.step.produces else f"the result of {at.step.name}"
        return ask(at, "confirm", f"Is {what} right? Say yes, or what to change.", "yes")
    if question.answer:
        return None if question.answer.agreed else redo(at)
    return None if at.run.amended > question.position else NOTHING
