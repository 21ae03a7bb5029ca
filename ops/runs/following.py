"""Following a run's log as it grows."""

import asyncio
import time
from collections.abc import AsyncGenerator

from events.state.view import RunView
from events.store.connection import OUTAGE
from events.store.log import LogReplacedError
from events.store.streams import set_clock
from events.vocabulary import Entry
from ops.runs.session import Session

LOCAL_OUTAGE_SECONDS = 30.0


async def entries(session: Session, view: RunView, after: int) -> AsyncGenerator[list[Entry]]:
    """Batches of new entries, with the view caught up; an empty one about once a second."""
    last_contact = time.monotonic()
    while True:
        try:
            await set_clock(session.log.redis)  # This machine may have slept.
            if await _was_replaced(view):
                session.tell("Redis went back to an earlier time, and the run goes on from there.")
                after = min(after, view.run.position)
            batch = await session.log.read(view.run.id, after)
            view.absorb(batch)
            after += len(batch)
            yield batch
            await session.log.wait(view.run.id, after, 1.0)
            last_contact = time.monotonic()
        except OUTAGE:
            # Wait for an external Redis for ever. The embedded one restarts unless it was stopped.
            gone = time.monotonic() - last_contact > LOCAL_OUTAGE_SECONDS
            if gone and not session.config.settings.redis_url:
                raise
            await asyncio.sleep(0.5)


async def _was_replaced(view: RunView) -> bool:
    """If the log is no longer the one that the view folded, fold the new one."""
    try:
        await view.log.read_on(view.run.id, view.last_read)
    except LogReplacedError:
        view.start_over()
        await view.refresh()
        if not view.run.position:
            raise
        return True
    return False
