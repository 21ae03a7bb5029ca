"""What the person may do to a run, as pure functions from its state to events."""

from events import vocabulary as v
from events.errors import InputError
from events.state.parts import QuestionState
from events.state.run import RunState
from events.text import Text

_YES = frozenset(("y", "yes", "ok", "okay", "go", "go on", "confirm", "lgtm", "looks good"))
_NO = frozenset(("n", "no", "stop"))


def pause(run: RunState, reason: str = "Paused by the person.") -> list[v.Event]:
    _require_open(run)
    return [] if run.paused else [v.RunPaused(reason)]


def resume(run: RunState, words: Text | None) -> list[v.Event]:
    """Lifts a pause, and is harmless without one. Words make a follow-up of a finished run."""
    said = [v.Said(words)] if words else []
    if run.ended:
        return [v.RunReopened(), *said] if words else []
    if run.closing and words:
        raise InputError(f"Run {run.id} is just ending. Try again in a moment.")
    return [*said, v.RunResumed()]


def cancel(run: RunState) -> list[v.Event]:
    if run.closing or run.state == "cancelled":
        return []
    _require_open(run)
    return [v.RunClosing("cancelled", "Cancelled by the person.")]


def accept(run: RunState) -> list[v.Event]:
    if run.state == "accepted":
        return []
    undecided = any(each.asked.topic == "verdict" for each in run.open_questions.values())
    if not (undecided or run.state == "not_achieved"):
        raise InputError(
            f"Run {run.id} is {run.state}. Only a result that was judged and not proved can be "
            "accepted."
        )
    return [v.RunClosing("accepted", "Accepted by the person, though not proved.")]


def say(run: RunState, words: Text, to: str | None) -> list[v.Event]:
    _require_open(run)
    if to and to not in run.live:
        at_work = ", ".join(run.live) or "none"
        raise InputError(f"No agent {to!r} is at work in run {run.id}. At work: {at_work}.")
    is_leader = to and run.live[to].start.parent is None and run.live[to].start.exam is None
    return [v.Said(words, None if is_leader else to)]


def open_question(run: RunState, which: str | None = None) -> QuestionState:
    """The one that is named, or else the oldest."""
    found = (
        run.open_questions.get(which) if which else next(iter(run.open_questions.values()), None)
    )
    if found is None:
        raise InputError(f"Run {run.id} has no such open question. `perennial say` steers a run.")
    return found


def answer(run: RunState, question: str, words: Text) -> list[v.Event]:
    asked = open_question(run, question).asked
    plain = words.head.strip().lower().rstrip(".!")
    if asked.topic == "verdict" and plain == "accept":
        return accept(run)
    if asked.topic in ("confirm", "baseline") and plain in _NO:
        raise InputError(
            "Say what should change, or use `perennial amend`. `perennial cancel` ends the run."
        )
    agreed = asked.topic in ("confirm", "baseline") and plain in _YES
    return [v.Answered(question, words, agreed)]


def amend(run: RunState, brief: str | None, goal: str | None) -> list[v.Event]:
    _require_open(run)
    events: list[v.Event] = [v.BriefFrozen(brief, amended=True)] if brief else []
    return events + ([v.GoalFrozen(goal, amended=True)] if goal else [])


def _require_open(run: RunState) -> None:
    if run.ended or run.closing:
        raise InputError(f"Run {run.id} has ended. `perennial resume {run.id} TEXT` follows it up.")
