"""What the person did to a run, and the turns that it took, as the page lists them.

All of it comes from the log, so the result of an action is still there after a reload.
"""

from events import vocabulary as v
from events.state.view import RunView
from events.text import Text, abridge
from ops.runs import roster, terms
from ops.runs.outcome import Json

MOST_ITEMS = 500
MOST_CHARACTERS = 20_000

# After one of these, a page that has not shown it offers actions that may no longer be meant.
_OUTDATING = {
    v.Asked,
    v.Answered,
    v.Said,
    v.BriefFrozen,
    v.GoalFrozen,
    v.Synced,
    v.SyncConflicted,
    v.RunPaused,
    v.RunResumed,
    v.LimitsSet,
    v.RunClosing,
    v.RunReopened,
}
_LISTED = _OUTDATING | {
    v.RunStarted,
    v.Forked,
    v.RunEnded,
    v.Queued,
    v.Admitted,
    v.Applied,
    v.PullRequested,
    v.StepEnded,
    v.MilestoneEnded,
    v.Regressed,
    v.Assumed,
}


class Activity:
    def __init__(self) -> None:
        self.outdated = 0  # A page that has seen less of the log than this is stale.
        self.unread: dict[int, str | None] = {}  # Whom each unread message is for, by position.
        self._entries: list[v.Entry] = []

    def apply(self, entry: v.Entry) -> None:
        event = entry.event
        if type(event) in _LISTED:
            self._entries.append(entry)
            if type(event) in _OUTDATING:
                self.outdated = entry.position
            if isinstance(event, v.Said):
                self.unread[entry.position] = event.to
        elif self.unread and isinstance(event, v.Told | v.ToolFinished | v.GenerationBegan):
            is_briefed = isinstance(event, v.GenerationBegan)  # An opening has all their words.
            self.unread = {
                position: to
                for position, to in self.unread.items()
                if position not in event.read and not (is_briefed and to in (None, event.agent))
            }

    def since(self, view: RunView, position: int) -> list[Json]:
        return [
            {"position": entry.position, "at": entry.at, "what": told[0], "text": told[1]}
            for entry in self._entries[-MOST_ITEMS:]
            if entry.position > position and (told := _describe(view, entry.event))
        ]


def _describe(view: RunView, event: v.Event) -> tuple[str, str] | None:
    """A heading, and any words that go with it."""
    run = view.run

    def whole(text: Text) -> str:
        return abridge(view.text(text), MOST_CHARACTERS)

    match event:
        case v.RunStarted() | v.Forked():
            verb = f"Forked from run {event.parent}" if isinstance(event, v.Forked) else "Started"
            return f"{verb} by {event.by}" if event.by else verb, ""
        case v.Said():
            to = f" to {roster.name_of(run, event.to)}" if event.to else ""
            return f"Said{to}", whole(event.text)
        case v.Asked():
            asker = roster.name_of(run, event.agent) if event.agent else "The run"
            return f"{asker} asked", whole(event.text)
        case v.Answered():
            question = run.dialogue.questions[event.question].asked.text.head
            return f"Answered “{abridge(question, 300)}”", whole(event.text)
        case v.Assumed():
            return "Went on without an answer", whole(event.text)
        case v.BriefFrozen(amended=True):
            return "The brief was amended", ""
        case v.GoalFrozen(amended=True):
            return "The criteria were amended", ""
        case v.LimitsSet():
            return f"Limits: {terms.limits(event)}", ""
        case v.RunPaused():
            return "Paused", event.reason
        case v.RunResumed():
            return "Resumed", ""
        case v.Queued():
            return "Queued", event.reason
        case v.Admitted():
            return "Its turn came", ""
        case v.RunReopened():
            return "Reopened to sync" if event.to_sync else "Followed up", ""
        case v.Synced():
            return f"Synced with {event.incoming.name} at {event.incoming.commit[:12]}", ""
        case v.SyncConflicted():
            return f"The sync with {event.incoming.name} has conflicts", whole(event.paths)
        case v.StepEnded() if event.why:
            return "Sent back", event.why
        case v.Regressed():
            return f"{event.criterion} was broken by {roster.author_at(run, event.commit)}", ""
        case v.MilestoneEnded():
            return "Milestone done", event.title
        case v.RunEnded():
            return f"Ended: {event.outcome.replace('_', ' ')}", event.reason
        case v.Applied() if run.branch.holds(event.commit):
            return f"Applied to your files, up to {event.commit[:12]}", ""
        case v.Applied():
            return "Some paths were applied to your files", ""
        case v.PullRequested():
            return "Pushed to its pull request", event.url
    return None
