"""What a run does next, as a pure function of its state.

`decide` looks at the state that the whole log adds up to, not at one event. What it decides is
itself in the log, so deciding twice, late or in two processes at once changes nothing.
"""

from coordinator import scheduling
from coordinator.facts import Facts
from coordinator.workflow import steps
from coordinator.workflow.transitions import wake_run
from events.decision import NOTHING, Decision
from events.state.run import RunState


def decide(run: RunState, facts: Facts) -> Decision:
    if run.closing and run.woken < run.resumed:
        return wake_run(run)
    if not run.active:
        return NOTHING
    for rule in (scheduling.stop_orphans, scheduling.wake, scheduling.start_dispatched):
        if (decision := rule(run, facts)).events:
            return decision
    return steps.advance(run, facts)
