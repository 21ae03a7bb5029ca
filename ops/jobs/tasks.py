"""The function that RQ calls. Its import path is stored in queued jobs, so it cannot move."""

import logging
from pathlib import Path

from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import connect
from events.store.pairing import pair
from ops.jobs import notifying
from ops.jobs.kinds import EventName, Kind, RunJob, events_to_announce
from ops.reports import html
from ops.runs import cleanup
from ops.runs.summaries import Summaries
from ops.settings import Config
from ops.settings.loading import load
from ops.stack import redis_server
from ops.stack.connecting import log_of

logger = logging.getLogger(__name__)

REDIS_RETRIES = 8  # About two seconds. A longer outage fails the job, which is tried again.


def load_config() -> Config:
    """The settings in the environment alone, so that no edit to a file can stop the jobs."""
    return load(Path("/"), with_user_file=False)


async def perform(run: str, kind: Kind, event: EventName, position: int) -> None:
    job = RunJob(run, kind, event, position)
    try:
        config = load_config()
        async with connect(redis_server.url_of(config), retries=REDIS_RETRIES) as redis:
            await pair(redis, config.home)
            view = RunView(log_of(config, redis), run)
            await view.refresh()
            await _do(job, view, config)
    except Exception as error:
        cause = str(error) if isinstance(error, ReportableError) else repr(error)
        logger.warning("The job %s failed: %s", job.name, cause, extra={"run": run})
        # RQ stores the error in Redis, and the cause can quote a command's output.
        raise ReportableError("The job failed. Its worker's log says why.") from None


async def _do(job: RunJob, view: RunView, config: Config) -> None:
    if job.kind == "archive":
        if view.run.position == job.position:
            await view.log.archive(job.run)
        return
    if (job.event, job.position) not in events_to_announce(view.run):
        return  # The run was answered or resumed meanwhile.
    if job.kind == "report":
        await Summaries(view.log, lambda _: view.latest()).of([job.run])  # For `list`.
        await html.write(view)
    elif job.kind == "tidy":
        await cleanup.tidy(view)
    else:
        await notifying.send(job, view, config)
    logger.info("Did the job %s", job.name, extra={"run": job.run})
