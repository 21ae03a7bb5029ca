"""A goal's milestones: which one is being worked on, and which criteria are due at it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from events.documents import GoalCriterion
from events.state.run import RunState


@dataclass(frozen=True)
class Roadmap:
    run: RunState
    criteria: Sequence[GoalCriterion]

    @cached_property
    def titles(self) -> list[str]:
        """The milestones that have ended, then the others in the order of their first mention."""
        named = dict.fromkeys(each.milestone for each in self.criteria if each.milestone)
        ended = [title for title in self.run.milestones.ended if title in named]
        return list(dict.fromkeys([*ended, *named]))

    @cached_property
    def remaining(self) -> list[str]:
        return [title for title in self.titles if title not in self.run.milestones.ended]

    @property
    def current(self) -> str | None:
        return next(iter(self.remaining), None)

    @property
    def interim(self) -> str | None:
        """The current milestone, unless it is the last."""
        return self.current if len(self.remaining) > 1 else None

    @property
    def due(self) -> list[GoalCriterion]:
        """What the next verdict decides. The last one decides everything, on one commit."""
        return [each for each in self.criteria if not self.interim or self._is_due_early(each)]

    def of(self, title: str | None) -> list[GoalCriterion]:
        return [each for each in self.criteria if each.milestone == title]

    def outline(self, describe: Callable[[GoalCriterion], str]) -> list[str]:
        """Lines for the criteria, under their milestones if there are several."""
        if len(self.titles) < 2:
            return list(map(describe, self.criteria))
        lines = []
        for number, title in enumerate(self.titles, 1):
            lines.append(f"Milestone {number}{self._label(title)}: {title}")
            lines += map(describe, self.of(title))
        others = list(map(describe, self.of(None)))
        return [*lines, "The job as a whole:", *others] if others else lines

    def _label(self, title: str) -> str:
        if title == self.current:
            return " (current)"
        return "" if title in self.remaining else " (done)"

    def _is_due_early(self, criterion: GoalCriterion) -> bool:
        """Whether a criterion is judged at the current milestone, though that is not the last.

        Its own criteria are, and so are the checks that held at the start or at an earlier one.
        """
        if criterion.milestone == self.current or criterion.id in self.run.exams.guards:
            return True
        is_behind = criterion.milestone in self.run.milestones.ended
        return is_behind and bool(criterion.command) and criterion.id in self.run.checks.ever_held
