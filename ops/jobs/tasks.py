"""What an RQ job does. It names a run and nothing more, so no text or address lies in a queue."""

import logging
from contextvars import ContextVar
from typing import Literal, assert_never

from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import connect
from events.store.log import Log
from ops.jobs import notifying
from ops.jobs.chores import Chore, Kind, Occasion, occasions
from ops.reports import html
from ops.runs import cleanup
from ops.settings import Config
from ops.stack import redis_server

logger = logging.getLogger(__name__)

REDIS_RETRIES = 8  # About two seconds. A longer outage fails the job, which is tried again.

CONFIG: ContextVar[Config] = ContextVar("config")  # Of the process that works the queue.


async def perform(
    run: str, kind: Kind, event: Literal["asked", "paused", "ended"], position: int
) -> None:
    config, chore = CONFIG.get(), Chore(kind, Occasion(event, position))
    try:
        async with connect(redis_server.url_of(config), retries=REDIS_RETRIES) as redis:
            view = RunView(Log(redis, config.home), run)
            await view.refresh()
            await _do(chore, view, config)
    except Exception as error:
        cause = str(error) if isinstance(error, ReportableError) else repr(error)
        logger.warning("The job %s failed: %s", chore.name, cause, extra={"run": run})
        raise


async def _do(chore: Chore, view: RunView, config: Config) -> None:
    if chore.kind == "archive":
        if view.run.position == chore.occasion.position:
            await view.log.archive(view.run.id)
        return
    if chore.occasion not in occasions(view.run):
        return  # The person has dealt with it meanwhile.
    match chore.kind:
        case "report":
            await html.write(view)
        case "webhook" | "command":
            await notifying.send(chore, view, config)
        case "tidy":
            await cleanup.tidy(view)
        case _:
            assert_never(chore.kind)
    logger.info("Did the job %s", chore.name, extra={"run": view.run.id})
