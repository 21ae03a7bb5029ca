"""Writes the first message of each conversation, and the messages from an agent's inbox."""

from collections.abc import Iterator

from events import vocabulary as v
from events.documents import Brief
from events.state.agents import AgentState
from events.state.steps import StepAttempt
from events.state.view import RunView
from events.text import abridge, tagged
from subagent_worker.boundaries.enforcing import boundaries_of
from subagent_worker.context.ledger import ledger

SUMMARY_CHARACTERS = 2_000
RISK_CHARACTERS = 800
EVIDENCE_CHARACTERS = 4_000
DISPUTE = (
    "Fix what each objection shows. A judge can be wrong: if one is, say why in your report, "
    "which the next review reads."
)


def first_message(view: RunView, agent: AgentState) -> str:
    """All that a new conversation starts from. Unread reports are delivered separately."""
    if agent.start.exam:
        closed = view.run.exams[agent.start.exam].closed
        briefing = view.text(closed.briefing if closed else None)
        parts = [_documents(view), _words(view, agent), briefing]
    elif agent.kind == "subagent":
        parts = [_assignment(view, agent), _documents(view), _words(view, agent)]
    else:
        parts = [_documents(view), _step(view, agent), _words(view, agent), _sent_back(view)]
        if view.spec.roles[agent.role].delegates:
            parts.append(tagged("ledger", ledger(view.run, view.text)))
    return "\n\n".join(part for part in parts if part)


def render_mail(view: RunView, mail: v.Event) -> str:
    """The text of one message in an agent's inbox."""
    match mail:
        case v.AgentEnded():
            return _report(view, mail)
        case v.Dispatched():
            return tagged("from-lead", view.text(mail.brief))
        case v.Said() | v.Answered():
            return tagged("from-person", _spoken(view, mail))
        case v.BriefFrozen() | v.GoalFrozen():
            return f"The person changed what is wanted. It is now:\n\n{_documents(view)}"
        case v.AgentContinued():
            why = _sent_back(view) or f"There is more to do.\n\n{_documents(view)}"
            return "\n\n".join([why, *_inputs(view, view.run.agents[mail.agent])])
        case _:
            raise ValueError(f"{type(mail).__name__} is never mail")


def shortfalls(view: RunView, attempt: StepAttempt, room: int = EVIDENCE_CHARACTERS) -> list[str]:
    """The criteria that did not pass in an attempt, and the boundaries that it crossed."""
    findings = attempt.findings("verdict") + attempt.findings("gate")
    lines = [describe_finding(view, found, room) for found in findings if found.result != "pass"]
    return [*lines, view.text(attempt.breach)] if attempt.breach else lines


def describe_finding(view: RunView, found: v.Found, room: int) -> str:
    text = next((each.text for each in view.criteria if each.id == found.criterion), "")
    lines = [f"{found.criterion} ({found.result}) {text}", abridge(view.text(found.evidence), room)]
    if not found.hidden_evidence and (output := view.run.exams.output(found)):
        lines.append(f'[All its output: `read` path="blob:{output}"]')
    return "\n".join(lines)


def _documents(view: RunView) -> str:
    task, brief = view.spec.task, view.wanted
    has_brief = brief != Brief(task)
    parts = [] if has_brief and task == brief.goal else [tagged("task", task)]
    if has_brief:
        parts.append(tagged("brief", brief.markdown()))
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


def _assignment(view: RunView, agent: AgentState) -> str:
    first, *later = view.run.dispatches.by_subagent[agent.id]
    return "\n\n".join([view.text(first.brief), *(render_mail(view, each) for each in later)])


def _step(view: RunView, agent: AgentState) -> str:
    step = view.spec.workflow.step(agent.step)
    parts = [tagged("instructions", step.instructions), *_inputs(view, agent)]
    if step.gate:
        parts.append(tagged("gate", f"This step is done when this exits 0: {step.gate}"))
    return "\n\n".join(part for part in parts if part)


def _inputs(view: RunView, agent: AgentState) -> Iterator[str]:
    for name in view.spec.workflow.step(agent.step).inputs:
        if (earlier := view.run.agents.by_step.get(name)) and (ending := earlier.ending):
            texts = (ending.summary, ending.details, ending.risks)
            report = "\n\n".join(view.text(text) for text in texts if text)
            yield tagged("input", f"From the step {name}:\n{report}")


def _words(view: RunView, agent: AgentState) -> str:
    """The person's messages and answers, which are never summarised."""
    words = view.run.dialogue.words
    if agent.kind == "subagent":  # It does not see what was said to other subagents.
        words = [w for w in words if not isinstance(w, v.Said) or w.to in (None, agent.id)]
    return tagged("from-person", "\n\n".join(_spoken(view, each) for each in words))


def _spoken(view: RunView, words: v.Said | v.Answered) -> str:
    if isinstance(words, v.Said):
        return (f"To {words.to}: " if words.to else "") + view.text(words.text)
    question = view.text(view.run.dialogue.questions[words.question].asked.text)
    return f"Asked: {question}\nAnswered: {view.text(words.text)}"


def _sent_back(view: RunView) -> str:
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


def _report(view: RunView, ending: v.AgentEnded) -> str:
    lines = [
        f"{ending.agent} {'is incomplete' if ending.ending == 'incomplete' else ending.ending}:",
        abridge(view.text(ending.summary), SUMMARY_CHARACTERS),
    ]
    if ending.risks:
        lines.append(f"Risks: {abridge(view.text(ending.risks), RISK_CHARACTERS)}")
    if ending.changed:
        fate = "Merged" if ending.ending == "reported" else "Changed, saved but not merged"
        lines.append(f"{fate}: {ending.changed.head}")
    elif ending.ending == "reported" or ending.work:
        lines.append("It changed no file.")
    else:
        lines.append("Nothing of its work was saved.")
    if ending.ending != "reported":
        if (agent := view.run.agents.get(ending.agent)) and agent.breach:
            lines.append(f"Its work was handed back: {agent.breach.head}")
        lines.append(f"`dispatch` with agent={ending.agent} continues it where it left off.")
    lines.append(f"In full: recall {ending.agent}")
    return tagged("report", "\n".join(lines))
