"""The kinds of job, and which of them a run needs now."""

from typing import Literal, NamedTuple

from events.state.run import RunState
from events.state.view import RunView
from ops.settings import Settings

Kind = Literal["report", "webhook", "command", "tidy", "archive"]
EventName = Literal["asked", "paused", "ended"]

# The subjects of a run's commands on the jobs stream. Each has its own set of jobs.
NEWS, ARCHIVE = "", "archive"


class RunJob(NamedTuple):
    """One job for a run. Its fields are stored in Redis, as the RQ job's arguments."""

    run: str
    kind: Kind
    event: EventName
    position: int  # In the run's log. It tells this question, pause or end from the run's others.

    @property
    def name(self) -> str:
        return f"{self.event}-{self.position}-{self.kind}"


def events_to_announce(run: RunState) -> list[tuple[EventName, int]]:
    """The end, the pause or the open questions that came after the run was last resumed.

    A fork counts as a resume, so its parent's questions are not announced again.
    """
    if run.ended or run.paused:
        return [("ended" if run.ended else "paused", run.resumed)]
    asked = (question.position for question in run.dialogue.open.values())
    return [("asked", position) for position in asked if position > run.resumed]


def channels(view: RunView, settings: Settings) -> dict[Kind, str]:
    """Where notifications go: the run's own webhook and command, or else this process's."""
    named: dict[Kind, str | None] = {
        "webhook": view.spec.notify_webhook or settings.notify_webhook,
        "command": view.spec.notify_command or settings.notify_command,
    }
    return {kind: target for kind, target in named.items() if target}


def needed_jobs(view: RunView, subject: str, settings: Settings) -> list[RunJob]:
    run = view.run
    if subject == ARCHIVE:
        return [RunJob(run.id, "archive", "ended", run.position)] if run.ended else []
    notifications = list(channels(view, settings))
    kinds: list[Kind] = ["report", *notifications, "tidy"] if run.ended else notifications
    return [
        RunJob(run.id, kind, *occasion) for occasion in events_to_announce(run) for kind in kinds
    ]
