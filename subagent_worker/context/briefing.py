"""Writes the first message of a conversation. No part of it grows with the run."""

from collections.abc import Sequence

from events import vocabulary as v
from events.state.agents import AgentState
from events.state.risks import still_open
from events.state.view import RunView
from events.text import BlobName, abridge_bytes, pointer, tagged
from subagent_worker.context import documents, ledger
from subagent_worker.context.budget import ContextBudget

# For a subagent, whose own brief matters more.
TASK_BYTES, GOAL_BYTES = 32_000, 12_000
OTHERS_CHARACTERS = 1_500


class Briefing:
    def __init__(self, view: RunView, agent: AgentState) -> None:
        self._view, self._agent, self._role = view, agent, view.spec.roles[agent.role]
        self._room = ContextBudget.of(self._role, agent.model(view.spec)).message_bytes
        self._unread = agent.unanswered_mail  # Left out of the text, since they come as mail.
        self.spills: list[BlobName] = []  # The whole of each part that `text` cut short.

    @property
    def covers(self) -> list[int]:
        """The positions of the unread messages that say nothing beyond `text`."""
        kinds = v.BriefFrozen | v.GoalFrozen | v.AgentContinued
        return [at for at, mail in self._unread.items() if isinstance(mail, kinds)]

    def text(self) -> str:
        view, agent = self._view, self._agent
        if agent.start.exam:
            closed = view.run.exams[agent.start.exam].closed
            exam = view.text(closed.briefing if closed else None)
            parts = [documents.all_that_is_wanted(view), self._words(), self._others(), exam]
        elif agent.kind == "subagent":
            parts = [*self._assignment(), *self._whole_job(), self._words(), self._notes()]
        else:
            parts = [documents.all_that_is_wanted(view), *self._step(), self._words()]
            plans_again = documents.plans_again(view, agent)
            parts.append(documents.PLAN_AGAIN if plans_again else documents.sent_back(view))
            parts.append(self._notes())
        return "\n\n".join(filter(None, parts))

    def _others(self) -> str:
        """What the round's other exams found. They may have ended after this one's briefing."""
        view, own = self._view, self._agent.start.exam
        others = (each for each in view.run.attempts[-1].findings("verdict") if each.exam != own)
        texts = (documents.describe_finding(view, each, OTHERS_CHARACTERS) for each in others)
        return tagged("decided-elsewhere", self._shortened("\n\n".join(texts), GOAL_BYTES))

    def _assignment(self) -> list[str]:
        if self._agent.start.resolves:
            return [documents.conflict_to_resolve(self._view)]
        first, *later = self._view.run.dispatches.by_subagent[self._agent.id]
        more = [self._view.text(each.brief) for each in later if each not in self._unread.values()]
        done = "You have reported on that. Of the instructions that follow, the last are current."
        unreported = self._view.run.dispatches.open.get(self._agent.id, [])
        is_over = later and all(each.event is not first for each in unreported)
        newest = tagged("from-lead", self._newest(more))
        return [self._view.text(first.brief), done if is_over else "", newest]

    def _whole_job(self) -> list[str]:
        return [
            "That is your piece. The whole job follows, so that you can see what the piece is for.",
            self._shortened(documents.task_and_brief(self._view), TASK_BYTES),
            self._shortened(documents.boundaries_and_goal(self._view), GOAL_BYTES),
        ]

    def _step(self) -> list[str]:
        step = self._view.spec.workflow.step(self._agent.step)
        gate = f"This step is done when this exits 0: {step.gate}" if step.gate else ""
        inputs = documents.inputs(self._view, self._agent)
        return [tagged("instructions", step.instructions), *inputs, tagged("gate", gate)]

    def _words(self) -> str:
        """The person's messages and answers, which are never summarised."""
        unread = set(map(id, self._unread.values()))
        words = [each for each in self._view.run.dialogue.words if id(each) not in unread]
        if self._agent.kind == "subagent":  # It does not see what was said to other subagents.
            words = [
                w for w in words if not isinstance(w, v.Said) or w.to in (None, self._agent.id)
            ]
        return tagged("from-person", self._newest([documents.spoken(self._view, w) for w in words]))

    def _notes(self) -> str:
        run, text, can_recall = self._view.run, self._view.text, "recall" in self._role.tools
        if self._role.delegates:
            risks = still_open(self._view)
            return tagged(
                "ledger",
                ledger.ledger(run, text, can_recall, self._room, risks, self._view.criteria),
            )
        return tagged("notes", ledger.notes(run, text, can_recall, self._room))

    def _newest(self, messages: Sequence[str]) -> str:
        """The newest messages that fit, verbatim, and where to find them all."""
        whole, room, fit = "\n\n".join(messages), self._room, 0
        for message in reversed(messages):
            room -= len(message.encode()) + 2
            fit += room >= 0
        if fit in (0, len(messages)):
            return self._shortened(whole, self._room)
        older = f"[{len(messages) - fit} older messages are left out.] {self._spill(whole)}"
        return "\n\n".join([older, *messages[-fit:]])

    def _shortened(self, text: str, size: int) -> str:
        short = abridge_bytes(text, size)
        return text if short == text else f"{short}\n{self._spill(text)}"

    def _spill(self, whole: str) -> str:
        self.spills.append(self._view.blobs.put(whole.encode()))
        return pointer(self.spills[-1])
