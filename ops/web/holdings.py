"""How many criteria held at each point of a run's spending."""

from collections.abc import Mapping
from typing import NamedTuple

from events import vocabulary as v
from events.money import Tally
from events.state.run import RunState
from ops.runs.standing import HOLDS, Standing


class Holding(NamedTuple):
    criterion: str
    holds: bool
    usd: float  # What had been spent when this was found.
    tokens: int


class Holdings:
    def __init__(self) -> None:
        self._changes: list[Holding] = []
        self._holding: set[str] = set()

    def apply(self, run: RunState, event: v.Found | v.CriterionHeld | v.Regressed) -> None:
        holds = _says_of_work(run, event)
        if holds is not None and holds != (event.criterion in self._holding):
            self._holding ^= {event.criterion}
            spent = run.budget.tally
            self._changes.append(Holding(event.criterion, holds, spent.known_usd, spent.tokens))

    def forget_costs(self) -> None:
        self._changes = [Holding(each, True, 0.0, 0) for each in self._holding]

    def points(
        self, standings: Mapping[str, Standing], spent: Tally
    ) -> list[tuple[float, int, int]]:
        """As (dollars, tokens, how many of these criteria held from then on).

        The last is as they stand now: a follow-up or a sync reopens some without any finding.
        """
        points, count = [], 0
        for change in (each for each in self._changes if each.criterion in standings):
            count += 1 if change.holds else -1
            points.append((round(change.usd, 4), change.tokens, count))
        if (now := sum(each in HOLDS for each in standings.values())) != count:
            points.append((round(spent.known_usd, 4), spent.tokens, now))
        return points


def _says_of_work(run: RunState, event: v.Found | v.CriterionHeld | v.Regressed) -> bool | None:
    """Whether the criterion holds, or None if the event is not about the work as it is."""
    if not isinstance(event, v.Found):
        return isinstance(event, v.CriterionHeld)
    exam = run.exams[event.exam].opened
    is_start = exam.purpose == "baseline" and exam.commit == run.branch.head
    counts = (exam.purpose == "verdict" or is_start) and not event.provisional
    return event.result == "pass" if counts else None
