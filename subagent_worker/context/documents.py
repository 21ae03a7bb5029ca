"""Writes out what is wanted, what the person has said, and why work was sent back."""

from collections.abc import Iterator

from events import vocabulary as v
from events.documents import Brief
from events.state.agents import AgentState
from events.state.steps import StepAttempt
from events.state.view import RunView
from events.text import abridge, pointer, tagged
from subagent_worker.boundaries.enforcing import boundaries_of

EVIDENCE_CHARACTERS = 4_000
DISPUTE = (
    "Fix what each objection shows. A judge can be wrong: if one is, say why in your report, "
    "which the next review reads."
)


def task_and_brief(view: RunView) -> str:
    task, brief = view.spec.task, view.wanted
    has_brief = brief != Brief(task)
    parts = [] if has_brief and task == brief.goal else [tagged("task", task)]
    return "\n\n".join([*parts, tagged("brief", brief.markdown())] if has_brief else parts)


def boundaries_and_goal(view: RunView) -> str:
    parts = []
    if boundaries := boundaries_of(view):
        parts.append(tagged("boundaries", "\n".join(f"- {each}" for each in boundaries)))
    if view.criteria:
        lines = [
            each.markdown() + "\n  (passed before any work)" * (each.id in view.run.exams.guards)
            for each in view.criteria
        ]
        if view.goal and view.goal.may_change:
            lines.append(f"Expected to change: {', '.join(view.goal.may_change)}")
        if view.setup:
            lines.append(f"A clean copy is first set up with: {view.setup}")
        parts.append(tagged("goal", "\n".join(lines)))
    elif view.spec.checks:
        checks = "\n".join(f"- {check}" for check in view.spec.checks)
        parts.append(tagged("checks", f"The person's own, already part of the goal:\n{checks}"))
    return "\n\n".join(parts)


def all_that_is_wanted(view: RunView) -> str:
    return f"{task_and_brief(view)}\n\n{boundaries_and_goal(view)}".rstrip()


def inputs(view: RunView, agent: AgentState) -> Iterator[str]:
    for name in view.spec.workflow.step(agent.step).inputs:
        if (earlier := view.run.agents.by_step.get(name)) and (ending := earlier.ending):
            texts = (ending.summary, ending.details, ending.risks)
            report = "\n\n".join(view.text(text) for text in texts if text)
            yield tagged("input", f"From the step {name}:\n{report}")


def spoken(view: RunView, words: v.Said | v.Answered) -> str:
    if isinstance(words, v.Said):
        return (f"To {words.to}: " if words.to else "") + view.text(words.text)
    question = view.text(view.run.dialogue.questions[words.question].asked.text)
    return f"Asked: {question}\nAnswered: {view.text(words.text)}"


def sent_back(view: RunView) -> str:
    cause = view.run.attempt.cause if view.run.attempt else None
    if cause is None:
        return ""
    faults = shortfalls(view, cause)
    if objections := view.objections(cause):
        faults += [*(tagged("objection", f"{o.text}\n{o.evidence}") for o in objections), DISPUTE]
    if faults:
        return tagged("not-yet", "The judge examined the result.\n\n" + "\n\n".join(faults))
    if cause.result == "redo":
        return "Take in the person's latest words, then finish again."
    return "The last try ended unfinished. Finish it."


def shortfalls(view: RunView, attempt: StepAttempt, room: int = EVIDENCE_CHARACTERS) -> list[str]:
    """The criteria that did not pass in an attempt, and the boundaries that it crossed."""
    findings = attempt.findings("verdict") + attempt.findings("gate")
    lines = [describe_finding(view, found, room) for found in findings if found.result != "pass"]
    return [*lines, view.text(attempt.breach)] if attempt.breach else lines


def describe_finding(view: RunView, found: v.Found, room: int) -> str:
    text = next((each.text for each in view.criteria if each.id == found.criterion), "")
    lines = [f"{found.criterion} ({found.result}) {text}", abridge(view.text(found.evidence), room)]
    if not found.hidden_evidence and (output := view.run.exams.output(found)):
        lines.append(pointer(output))
    return "\n".join(lines)
