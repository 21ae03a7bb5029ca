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
    """`max_runs` holds for the runs that were started without a limit of their own."""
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
    """Keep the run's place up to date. None unless the queue decides what it does next."""
    run, redis = view.run, view.log.redis
    if run.closing:  # It keeps its place, or a later run could pass one that waits for its result.
        return None
    if not (run.active and queue.wants_place(run, view.spec)):
        await places.leave(redis, run.id, bool(run.ended))
        return None
    limit = view.spec.max_runs or max_runs
    ahead = await places.join(redis, run.id, run.started_at) if limit or run.waits_for else []
    if other := run.waits_for:
        return queue.wait_for_result(run, (await views.current(other)).run)
    room = limit and queue.room_for(limit, [await _awaited(views, each) for each in ahead])
    if await places.take(redis, run.id, room) or not limit:
        return queue.admit(run)
    return queue.wait_for_place(run, limit)


async def _awaited(views: RunViews, run: str) -> RunState | None:
    other = (await views.current(run)).run.waits_for
    return (await views.current(other)).run if other else None


async def _machines(view: RunView) -> tuple[Machine, ...]:
    if view.run.agents.live or not any(each.needs or each.mentions for each in view.criteria):
        return ()
    return tuple(member.machine for member in await members(view.log.redis) if member.machine)
