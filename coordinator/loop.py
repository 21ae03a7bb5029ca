"""The coordinator's handler: it decides and appends until there is nothing left to decide."""

from coordinator.decide import decide
from coordinator.facts import Facts
from events import clock
from events.commands import Command
from events.documents import Machine
from events.state.view import RunView, RunViews
from events.store.log import ConflictError
from events.store.streams import members

LOOK_AGAIN_SECONDS = 0.5


async def coordinate(views: RunViews, command: Command) -> float | None:
    view = await views.current(command.run)
    while view.run.position:
        machines = await _machines(view)
        decision = decide(view.run, Facts.of(view, machines))
        if not decision.events:
            return clock.now() + LOOK_AGAIN_SECONDS if decision.look_again else None
        try:
            await view.commit(decision)
        except ConflictError:
            await view.refresh()
    return None


async def _machines(view: RunView) -> tuple[Machine, ...]:
    if view.run.agents.live or not any(each.needs or each.mentions for each in view.criteria):
        return ()
    return tuple(member.machine for member in await members(view.log.redis) if member.machine)
