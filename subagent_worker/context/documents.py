"""Writes out what is wanted, what the person has said, and why work was sent back."""

from collections.abc import Iterator

from events import vocabulary as v
from events.documents import Brief, Goal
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
BY_ID = "To run a criterion's check, give its id, such as `{id}`, as the whole command."
HIDDEN = "Only the person can see a hidden check. No agent can run one, or learn why it fails."
PLAN_AGAIN = (
    "The person has changed what they want, so plan again, and give `submit_goal` the whole list. "
    "Repeat each criterion that still applies, with the same check. Leave out each that the change "
    "contradicts, and add what it calls for. Boundaries count from the start of the run, so give "
    "none that the work so far has crossed."
)
LONG_CHECK_CHARACTERS = 100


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
        notes = dict.fromkeys(view.run.exams.guards, "\n  (passed before any work)")
        lines = view.roadmap.outline(lambda each: each.markdown() + notes.get(each.id, ""))
        if long := [c for c in view.criteria if len(c.check or "") > LONG_CHECK_CHARACTERS]:
            lines.append(BY_ID.format(id=long[0].id))
        if any(each.hidden_check for each in view.criteria):
            lines.append(HIDDEN)
        if view.goal and view.goal.may_change:
            lines.append(f"Existing tests may change in: {', '.join(view.goal.may_change)}")
        if view.setup:
            lines.append(f"A clean copy is first set up with: {view.setup}")
        parts.append(tagged("goal", "\n".join(lines)))
    elif view.spec.checks or view.spec.hidden_checks:
        hidden = [f"A hidden one. {HIDDEN}"] if view.spec.hidden_checks else []
        checks = "\n".join(f"- {check}" for check in (*view.spec.checks, *hidden))
        parts.append(tagged("checks", f"The person's own, already part of the goal:\n{checks}"))
    return "\n\n".join(parts)


def goal_change(view: RunView, frozen: v.GoalFrozen) -> str:
    """Which criteria an amendment added and dropped, as far as that is known."""
    if (before := view.run.documents.goals_before.get(frozen.goal)) is None:
        return ""
    old, new = ([c.id for c in view.blobs.load(g, Goal).criteria] for g in (before, frozen.goal))
    ids = {"Added": [c for c in new if c not in old], "Dropped": [c for c in old if c not in new]}
    return "".join(f" {what}: {', '.join(which)}." for what, which in ids.items() if which)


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


def words_missed(view: RunView, agent: AgentState) -> str:
    """What the person told others since a subagent was last briefed."""
    missed = (
        spoken(view, words)
        for words in view.run.dialogue.words[agent.words_known :]
        if (words.to is None if isinstance(words, v.Said) else _asker(view, words) != agent.id)
    )
    return "\n\n".join(missed)


def _asker(view: RunView, answer: v.Answered) -> str | None:
    return view.run.dialogue.questions[answer.question].asked.agent


def sent_back(view: RunView) -> str:
    cause = view.run.attempt.cause if view.run.attempt else None
    if cause is None:
        return ""
    faults = shortfalls(view, cause)
    if objections := view.objections(cause):
        faults += [*(tagged("objection", f"{o.text}\n{o.evidence}") for o in objections), DISPUTE]
    if faults:
        return tagged("not-yet", "\n\n".join([_standing(view, cause), *faults]))
    if cause.result == "redo":
        return "Take in the person's latest words, then finish again."
    return "The last try ended unfinished. Finish it."


def conflict_to_resolve(view: RunView) -> str:
    conflict = view.run.branch.conflict
    assert conflict, "Its resolver ends with it."
    incoming = conflict.incoming
    return (
        f"Resolve a merge. The person's branch {incoming.name} has moved on to {incoming.commit}, "
        "and conflicts with this run's work. Your files hold both. Those commits are your side of "
        "the merge: below, “your work” means them. Keep what each side meant, adapt the run's work "
        "to them where it must be, change nothing else, check the result and `report`.\n\n"
        + abridge(view.text(conflict.facts), EVIDENCE_CHARACTERS * 4)
    )


def plans_again(view: RunView, agent: AgentState) -> bool:
    return view.spec.workflow.step(agent.step).produces == "goal" and view.goal is not None


def next_milestone(view: RunView) -> str:
    title = view.roadmap.current
    if not (title and view.run.milestone_verdicts):
        return ""
    criteria = "\n".join(each.markdown() for each in view.roadmap.of(title))
    last = "" if view.roadmap.interim else " It is the last, so all of the goal is judged with it."
    return (
        "That milestone is done, and its checks guard all later work. "
        f"The next is “{title}”.{last}\n{criteria}"
    )


def last_held(view: RunView) -> str:
    """Which criteria held before a follow-up reopened the run, as a sentence for its agent."""
    before = [a for a in view.run.attempts if a.position < view.run.reopened]
    findings = next(filter(None, (a.findings("verdict") for a in reversed(before))), [])
    held = ", ".join(each.criterion for each in findings if each.result == "pass")
    return f" At the last verdict these held: {held}." if held else ""


def _standing(view: RunView, attempt: StepAttempt) -> str:
    results = {found.criterion: found.result for found in attempt.findings("verdict")}
    held = ", ".join(each for each, result in results.items() if result == "pass")
    unjudged = ", ".join(each.id for each in view.roadmap.due if results and each.id not in results)
    sync = view.run.branch.syncs.get(attempt.commit)
    sentences = [
        "The result was examined, and it is not done.",
        _describe_sync(sync) if sync else "",
        "More work has been merged since." if attempt.commit != view.run.branch.head else "",
        f"These hold: {held}." if held else "",
        f"These are judged once the rest holds: {unjudged}." if unjudged else "",
    ]
    return " ".join(filter(None, sentences))


def _describe_sync(sync: v.Synced) -> str:
    return (
        f"The person's {sync.incoming.name} has moved on, and was merged in. "
        f"`git diff {sync.commit}^ {sync.commit}` shows what that changed."
    )


def shortfalls(view: RunView, attempt: StepAttempt, room: int = EVIDENCE_CHARACTERS) -> list[str]:
    """The criteria that did not pass in an attempt, and the boundaries that it crossed."""
    findings = attempt.findings("verdict") + attempt.findings("gate")
    lines = [describe_finding(view, found, room) for found in findings if found.result != "pass"]
    return [*lines, view.text(attempt.breach)] if attempt.breach else lines


def describe_finding(view: RunView, found: v.Found, room: int) -> str:
    criterion = next((each for each in view.criteria if each.id == found.criterion), None)
    text, evidence = criterion.text if criterion else "", view.text(found.evidence)
    if criterion and criterion.check:  # The goal shows it already.
        evidence = evidence.replace(f"`{criterion.check}`", "Its check", 1)
    lines = [f"{found.criterion} ({found.result}) {text}", abridge(evidence, room)]
    # What matters of a failure is the output, and of a pass what the controls added to it.
    is_plain_failure = found.result != "pass" and not found.hidden_evidence
    whole = (view.run.exams.output(found) if is_plain_failure else None) or found.evidence.blob
    return "\n".join([*lines, pointer(whole)] if whole and len(evidence) > room else lines)
