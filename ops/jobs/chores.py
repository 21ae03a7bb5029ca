"""Which jobs a run calls for."""

from typing import Literal, NamedTuple

from events.state.run import RunState

Kind = Literal["report", "webhook", "command", "tidy", "archive"]


class Occasion(NamedTuple):
    event: Literal["asked", "paused", "ended"]
    position: int  # Tells it from the run's other occasions of this kind.


class Chore(NamedTuple):
    kind: Kind
    occasion: Occasion

    @property
    def name(self) -> str:
        return f"{self.occasion.event}-{self.occasion.position}-{self.kind}"


def occasions(run: RunState) -> list[Occasion]:
    """What still holds, and came about since the person last set the run going.

    A fork or an imported run is set going too, so its past is never news.
    """
    if run.ended:
        return [Occasion("ended", run.resumed)]
    if run.paused:
        return [Occasion("paused", run.resumed)]
    asked = (question.position for question in run.dialogue.open.values())
    return [Occasion("asked", position) for position in asked if position > run.resumed]


def chores(run: RunState, channels: list[Kind]) -> list[Chore]:
    """In order: a notification points to the report, and should not wait for the clean-up."""
    kinds: list[Kind] = ["report", *channels, "tidy"] if run.ended else channels
    return [Chore(kind, occasion) for occasion in occasions(run) for kind in kinds]
