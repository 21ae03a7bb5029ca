"""Which runs work now, and which wait: for a free place, or for the result of another run."""

from collections.abc import Sequence

from coordinator.workflow.transitions import wake_run
from events import vocabulary as v
from events.decision import NOTHING, Decision, record
from events.spec import Spec
from events.state.run import RunState


def wants_place(run: RunState, spec: Spec) -> bool:
    """False if an active run can only wait for its person's answer, so that others may work."""
    if run.queued:
        return True
    blocking = run.dialogue.blocking(spec.ask_timeout)
    askers = {each.asked.agent for each in blocking}
    others = (agent for agent in run.agents.live.values() if agent.id not in askers)
    return not blocking or not all(spec.roles[agent.role].delegates for agent in others)


def room_for(limit: int, ahead: Sequence[RunState | None]) -> int:
    """The limit, less a place for each earlier run in the queue that could start now.

    `ahead` has an item for each earlier run: the run whose result it waits for, or None.
    """
    return limit - sum(each is None or each.succeeded for each in ahead)


def wait_for_result(run: RunState, other: RunState) -> Decision:
    if not other.position:
        return record(v.RunPaused(f"It starts from run {other.id}, which is gone. Cancel it."))
    if other.succeeded:  # A worker copies the result.
        return NOTHING if run.woken > run.resumed else wake_run(run)
    if other.ended:
        fix = "Follow that one up" + (" or accept it" if other.state == "not_achieved" else "")
        why = f"It starts from run {other.id}, which ended {other.state}."
        return _queued(run, f"{why} {fix}, or cancel this one.", needs_person=True)
    return _queued(run, _for_run(other.id))


def wait_for_place(run: RunState, limit: int) -> Decision:
    return _queued(run, _for_place(limit))


def admit(run: RunState) -> Decision | None:
    return record(v.Admitted()) if run.queued else None


def at_start(after: str | None, limit: int | None) -> Decision:
    if after:
        return record(v.Queued(_for_run(after), after))
    return record(v.Queued(_for_place(limit))) if limit else NOTHING


def _for_run(other: str) -> str:
    return f"It is queued, and starts from the result of run {other}."


def _for_place(limit: int) -> str:
    return f"It is queued until it is its turn: {limit} at most may work at once (max_runs)."


def _queued(run: RunState, reason: str, *, needs_person: bool = False) -> Decision:
    is_known = run.queued and run.queued.reason == reason
    return NOTHING if is_known else record(v.Queued(reason, needs_person=needs_person))
