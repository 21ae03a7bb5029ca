"""Requests that stop a run, for now or for good."""

from coordinator.workflow.transitions import close
from events.decision import NOTHING, Decision, record
from events.errors import InputError
from events.pausing import pause_if_active
from events.state.run import RunState
from events.text import Text
from events.vocabulary import Answered


def pause(run: RunState) -> Decision:
    require_open(run)
    return pause_if_active(run, "Paused by the person.")


def interrupt(run: RunState) -> Decision:
    return pause_if_active(run, "Interrupted with Ctrl-C.")


def cancel(run: RunState, reason: str = "Cancelled by the person.") -> Decision:
    if run.closing or run.state == "cancelled":
        return NOTHING
    require_open(run)
    return close(run, "cancelled", reason)


def accept(run: RunState) -> Decision:
    """End the run as accepted. If it asks about a milestone that is not the last, it goes on."""
    if (end := run.closing or run.ended) and end.outcome == "accepted":
        return NOTHING
    attempt = run.attempt
    if run.dialogue.asks_about_verdict and attempt and attempt.milestone and attempt.question:
        return record(Answered(attempt.question.asked.question, Text("accept"), agreed=True))
    if not (run.dialogue.asks_about_verdict or run.state == "not_achieved"):
        raise InputError(
            f"Run {run.id} is {run.state}. Only a result that was judged and not proved can be "
            "accepted."
        )
    return close(run, "accepted", "Accepted by the person, though not proved.")


def require_open(run: RunState) -> None:
    if not run.is_open:
        raise InputError(f"Run {run.id} has ended. `perennial resume {run.id} TEXT` follows it up.")
