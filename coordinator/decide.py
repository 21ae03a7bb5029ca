"""What a run does next, as a pure function of all that has happened.

`decide` looks at the state that the whole log adds up to, not at one event. What it decides is
itself in the log, so deciding twice, late or in two processes at once changes nothing.
"""

from coordinator import scheduling, workflow
from coordinator.decision import NOTHING, Decision, Facts
from events.commands import WORK, Command
from events.folds.run import Run
from events.vocabulary import Woken


def decide(run: Run, facts: Facts) -> Decision:
    if run.closing and run.closing_sent < run.resumed:
        return Decision((Woken("run"),), (Command(WORK, run.id),))
    if not run.active:
        return NOTHING
    for rule in (scheduling.stop_orphans, scheduling.wake, scheduling.start_dispatched):
        if (decision := rule(run, facts)).events:
            return decision
    return workflow.advance(run, facts)
