"""The ways to leave a step."""

from dataclasses import dataclass
from typing import Literal

from coordinator.decision import Decision, Facts, record
from events.commands import WORK, Command
from events.folds.parts import Visit
from events.folds.run import Run
from events.spec import Step
from events.text import Text, clip
from events.vocabulary import (
    Asked,
    BriefFrozen,
    Outcome,
    RunClosing,
    Said,
    StepBegan,
    StepEnded,
    Topic,
)


@dataclass(frozen=True)
class Place:
    """Where a run stands in its workflow."""

    run: Run
    facts: Facts
    step: Step
    visit: Visit

    @property
    def later_steps(self) -> tuple[Step, ...]:
        return self.facts.spec.workflow.after(self.step)

    @property
    def earlier_failures(self) -> list[Visit]:
        """Since the last follow-up, which starts the count afresh."""
        return [
            visit
            for visit in self.run.visits
            if visit.step == self.step.name
            and visit.result == "failed"
            and visit.position > self.run.reopened
        ]


def go_on(at: Place, result: Literal["done", "skipped"] = "done") -> Decision:
    ended = record(StepEnded(at.step.name, result))
    if at.later_steps:
        return ended + record(StepBegan(at.later_steps[0].name))
    return ended + close(at.run, "achieved", _what_proves_it(at))


def retry(at: Place, why: str) -> Decision:
    """The step failed: go back while retries are left."""
    tries = len(at.earlier_failures) + 1
    if tries > at.step.retries:
        return give_up(at, f"{why} after {tries} {'round' if tries == 1 else 'rounds'}.")
    back = at.step.back_to or at.step.name
    return record(StepEnded(at.step.name, "failed"), StepBegan(back, again=True))


def redo(at: Place, step: str | None = None) -> Decision:
    """Go back for the person's sake, which uses up no retry."""
    return record(StepEnded(at.step.name, "redo"), StepBegan(step or at.step.name, again=True))


def hear_out(at: Place) -> Decision | None:
    """Go back to whoever did the work, if the person has said something that it has not read."""
    step = at.step.name if at.visit.agent else at.step.back_to
    leader = at.run.leaders.get(step or "")
    unread = leader and any(isinstance(mail, Said | BriefFrozen) for mail in leader.inbox.values())
    return redo(at, step) if unread else None


def give_up(at: Place, reason: str, outcome: Outcome = "not_achieved") -> Decision:
    return record(StepEnded(at.step.name, "failed")) + close(at.run, outcome, reason)


def close(run: Run, outcome: Outcome, reason: str) -> Decision:
    return Decision((RunClosing(outcome, clip(reason, 600)),), (Command(WORK, run.id),))


def ask(at: Place, topic: Topic, text: str, *options: str) -> Decision:
    return record(Asked(f"q{at.visit.position}", topic, Text(clip(text, 1200)), options))


def _what_proves_it(at: Place) -> str:
    if at.run.findings:
        return "Every criterion holds."
    if any(visit.findings("gate") for visit in at.run.visits):
        return "Every step finished and its gate passed."
    return "Every step finished. This workflow has no verdict and no gate, so nothing was checked."
