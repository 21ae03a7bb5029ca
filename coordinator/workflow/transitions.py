"""The ways in which a step ends: next step, retry, redo, a question, or the end of the run."""

from dataclasses import dataclass
from typing import Literal

from coordinator.facts import Facts
from events import vocabulary as v
from events.commands import WORK, Command
from events.decision import NOTHING, Decision, record
from events.spec import Step
from events.state.roadmap import Roadmap
from events.state.run import RunState
from events.state.steps import StepAttempt
from events.text import Text, clip

NOT_REVIEWED = "Every criterion holds. The work had no review, so the criteria alone decided."
REVIEWED_BEFORE_SYNC = (
    "Every criterion holds. The checks ran after the sync; the judge read the same work before it."
)


@dataclass(frozen=True)
class StepContext:
    """Where a run stands in its workflow."""

    run: RunState
    facts: Facts
    step: Step
    attempt: StepAttempt

    @property
    def later_steps(self) -> tuple[Step, ...]:
        return self.facts.spec.workflow.after(self.step)

    @property
    def roadmap(self) -> Roadmap:
        return Roadmap(self.run, self.facts.criteria(self.run))

    @property
    def earlier_failures(self) -> list[StepAttempt]:
        return self.run.failures(self.step.name)

    @property
    def is_under_way(self) -> bool:
        return bool(self.run.agents.live) or not all(exam.closed for exam in self.attempt.exams)


def next_step(context: StepContext, result: Literal["done", "skipped"] = "done") -> Decision:
    ended = record(v.StepEnded(context.step.name, result))
    if context.later_steps:
        return ended + record(v.StepBegan(context.later_steps[0].name))
    return ended + close(context.run, "achieved", _what_proves_it(context))


def retry(context: StepContext, why: str) -> Decision:
    """The step failed. Send the work back if retries are left, and otherwise give up."""
    tries = len(context.earlier_failures) + 1
    if tries > context.step.retries:
        return give_up(context, f"{why} after {tries} {'round' if tries == 1 else 'rounds'}.")
    back = context.step.back_to or context.step.name
    standing = clip(f"Round {tries} of {context.step.retries + 1}: {why}.", 900)
    return record(v.StepEnded(context.step.name, "failed", standing), v.StepBegan(back, again=True))


def redo(context: StepContext, step: str | None = None) -> Decision:
    """Repeat a step because of something that the person did. This uses up no retry."""
    name = context.step.name
    return record(v.StepEnded(name, "redo"), v.StepBegan(step or name, again=True))


def redo_if_unread(context: StepContext) -> Decision | None:
    """Go back to whoever did the work, if the person has said something that it has not read."""
    step = context.step.name if context.attempt.agent else context.step.back_to
    step_agent = context.run.agents.by_step.get(step or "")
    unread = step_agent and any(
        isinstance(mail, v.Said | v.BriefFrozen) for mail in step_agent.inbox.values()
    )
    return redo(context, step) if unread else None


def give_up(context: StepContext, reason: str, outcome: v.Outcome = "not_achieved") -> Decision:
    if len(context.roadmap.titles) > 1 and (milestone := context.roadmap.current):
        reason = f"At the milestone “{milestone}”: {reason}"
    return record(v.StepEnded(context.step.name, "failed")) + close(context.run, outcome, reason)


def close(run: RunState, outcome: v.Outcome, reason: str) -> Decision:
    return Decision((v.RunClosing(outcome, clip(reason, 600)),), (Command(WORK, run.id),))


def ask(context: StepContext, topic: v.Topic, text: str, *options: str) -> Decision:
    """Ask the person, once the branch is published, so that they can look at the work."""
    run, attempt = context.run, context.attempt
    if run.branch.awaits_publishing:
        return publish(run)
    name = f"q{run.position if attempt.question else attempt.position}"
    return record(v.Asked(name, topic, Text(clip(text, 1400)), options))


def publish(run: RunState) -> Decision:
    """Have a worker publish the branch, unless one was told to since the last merge or resume."""
    return NOTHING if run.woken > max(run.branch.moved, run.resumed) else wake_run(run)


def wake_run(run: RunState) -> Decision:
    """Have a worker close the run, or publish its branch."""
    return Decision((v.Woken("run"),), (Command(WORK, run.id),))


def _what_proves_it(context: StepContext) -> str:
    if (verdict := context.run.verdict) and not verdict.milestone:
        if any(each.judged_on for each in verdict.reviews):
            return REVIEWED_BEFORE_SYNC
        is_reviewed = any(exam.opened.review for exam in verdict.exams)
        return "Every criterion holds." if is_reviewed else NOT_REVIEWED
    if any(attempt.findings("gate") for attempt in context.run.attempts):
        return "Every step finished and its gate passed."
    return "Every step finished. This workflow has no verdict and no gate, so nothing was checked."
