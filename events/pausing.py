"""The rule for pausing a run from outside its workflow: at a person's request, or on an error."""

from events.decision import NOTHING, Decision, record
from events.state.run import RunState
from events.vocabulary import RunPaused


def pause_if_active(run: RunState, reason: str) -> Decision:
    """Nothing is recorded for a run that is paused already, is ending or has been purged."""
    return record(RunPaused(reason)) if run.position and run.active else NOTHING
