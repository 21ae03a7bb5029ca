"""The last act of a run: end its commands, publish its branch."""

import asyncio
import logging

from events.errors import PerennialError
from events.folds.view import View
from events.vocabulary import RunEnded
from subagent_worker.sandbox import stop_jobs
from subagent_worker.seat import repository_of

logger = logging.getLogger(__name__)


async def close_run(view: View) -> None:
    """Safe to repeat, and to do from two processes at once."""
    closing = view.run.closing
    if closing is None:
        return
    await stop_jobs(view.files.jobs)
    published = await publish(view)
    ended = RunEnded(closing.outcome, closing.reason, published)
    await view.change(lambda run: [ended] if run.closing is closing else [])


async def publish(view: View) -> bool:
    """The work is safe in the run's own repository, so failing here fails nothing."""
    try:
        return await asyncio.to_thread(repository_of(view).publish, view.run.head, view.spec.branch)
    except PerennialError as error:
        logger.warning("Could not publish the branch: %s", error, extra={"run": view.run.id})
        return False
