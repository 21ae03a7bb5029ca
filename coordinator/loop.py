"""The coordinator's handler: it decides and appends until there is nothing left to decide."""

from coordinator import queue
from coordinator.decide import decide
from coordinator.facts import Facts
from events import clock
from events.commands import Command
from events.decision import Decision
from events.documents import Machine
from events.state.run import RunState
from events.state.view import RunView, RunViews
from events.store import places
from events.store.log import ConflictError
from events.store.streams import members

LOOK_AGAIN_SECONDS = 0.5


async def coordinate(
    views: RunViews, command: Command, max_runs: int | None = None
) -> float | None:
    """Decide all that is due for a run, and return when to look at it again, if at all.

    `max_runs` holds for the runs that were started without a limit of their own.
    """
    view = await views.current(command.run)
    while view.run.position:
        seen = view.run.position
        turn, machines = await take_turn(views, view, max_runs), await _machines(view)
        if view.run.position != seen:  # Other tasks share this view.
            continue
        decision = turn or decide(view.run, Facts.of(view, machines))
        if not decision.events:
            return clock.now() + LOOK_AGAIN_SECONDS if decision.look_again else None
        try:
            await view.commit(decision)
        except ConflictError:
            await view.refresh()
    return None


async def take_turn(views: RunViews, view: RunView, max_runs: int | None) -> Decision | None:
    """Take or give up the run's place among the runs that may work at once.

    Returns the queue's decision, to admit the run or to have it wait. None leaves it to `decide`.
    """
    run, redis = view.run, view.log.redis
    if run.closing:  # It keeps its place, or a later run could pass one that waits for its result.
        return None
    if not (run.active and queue.wants_place(run, view.spec)):
        await places.leave(redis, run.id, bool(run.ended))
        return None
    if other := run.waits_for:
        await places.join(redis, run.id, run.started_at)
        return queue.wait_for_result(run, (await views.current(other)).run)
    limit = view.spec.max_runs or max_runs
    if not limit:  # It takes a place all the same, since another run's limit counts every run.
        await places.take(redis, run.id, room=None)
        return queue.admit(run)
    ahead = await places.join(redis, run.id, run.started_at)
    room = queue.room_for(limit, [await _awaited(views, each) for each in ahead])
    has_place = await places.take(redis, run.id, room)
    return queue.admit(run) if has_place else queue.wait_for_place(run, limit)


async def _awaited(views: RunViews, run: str) -> RunState | None:
    """The run whose result this one waits for, if any."""
    other = (await views.current(run)).run.waits_for
    return (await views.current(other)).run if other else None


async def _machines(view: RunView) -> tuple[Machine, ...]:
    """The machines that have a live judge. Redis is asked only if an exam may need them now."""
    if view.run.agents.live or not any(each.needs or each.mentions for each in view.criteria):
        return ()
    return tuple(member.machine for member in await members(view.log.redis) if member.machine)
