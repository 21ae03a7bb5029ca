"""What a run does next, as a pure function of its state.

`decide` looks at the state that the whole log adds up to, not at one event. What it decides is
itself in the log, so deciding twice, late or in two processes at once changes nothing.
"""

from coordinator import following, scheduling
from coordinator.facts import Facts
from coordinator.workflow import agreeing, steps, syncing
from coordinator.workflow.transitions import publish, wake_run
from events.decision import NOTHING, Decision
from events.state.run import RunState

# What goes on beside the workflow's current step.
_RULES = (
    scheduling.stop_orphans,
    following.mark_flaky,
    following.follow_head,
    agreeing.replan,
    syncing.start_resolver,
    scheduling.wake,
    scheduling.start_dispatched,
)


def decide(run: RunState, facts: Facts) -> Decision:
    if run.closing and run.woken < run.resumed:
        return wake_run(run)
    if run.paused and run.branch.awaits_publishing:
        return publish(run)
    if not run.active:
        return NOTHING
    for rule in _RULES:
        if (decision := rule(run, facts)).events:
            return decision
    return steps.advance(run, facts)
