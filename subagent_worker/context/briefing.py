"""Writes the first message of each conversation, and the messages from an agent's inbox."""

from collections.abc import Iterator

from events import vocabulary as v
from events.state.agents import AgentState
from events.state.steps import StepAttempt
from events.state.view import RunView
from events.text import abridge, tagged
from subagent_worker.context.ledger import ledger

SUMMARY_CHARACTERS = 2_000
RISK_CHARACTERS = 800
EVIDENCE_CHARACTERS = 4_000


def first_message(view: RunView, agent: AgentState) -> str:
    """All that a new conversation starts from. Unread reports are delivered separately."""
    if agent.start.exam:
        closed = view.run.exams[agent.start.exam].closed
        briefing = view.text(closed.briefing if closed else None)
        parts = [_documents(view), _words(view, agent), briefing]
    elif agent.kind == "subagent":
        wanted = _documents(view) if agent.generation else _boundaries(view)
        parts = [_assignment(view, agent), wanted, _words(view, agent)]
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


def _documents(view: RunView) -> str:
    task, brief = view.spec.task, view.brief
    parts = [tagged("task", task)]
    if brief and brief.markdown() != f"## Goal\n{task}":
        parts.append(tagged("brief", brief.markdown()))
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


def _boundaries(view: RunView) -> str:
    limits = view.brief.boundaries if view.brief else ()
    return tagged("boundaries", "\n".join(f"- {limit}" for limit in limits))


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
    if objections := _objections(view, cause):
        return tagged("not-yet", "The judge examined the result.\n\n" + "\n\n".join(objections))
    if cause.result == "redo":
        return "Take in the person's latest words, then finish again."
    return "The last try ended unfinished. Finish it."


def _objections(view: RunView, attempt: StepAttempt) -> list[str]:
    texts = {criterion.id: criterion.text for criterion in view.criteria}
    findings = [
        f"{found.criterion} ({found.result}) {texts.get(found.criterion, '')}\n"
        + abridge(view.text(found.evidence), EVIDENCE_CHARACTERS)
        for found in attempt.findings("verdict") + attempt.findings("gate")
        if found.result != "pass"
    ]
    return findings + [view.text(closed.breach) for closed in attempt.breaches]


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
        lines.append(f"`dispatch` with agent={ending.agent} continues it where it left off.")
    lines.append(f"In full: recall {ending.agent}")
    return tagged("report", "\n".join(lines))
