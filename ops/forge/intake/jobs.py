"""Each write to the forge is an RQ job. It looks before it writes, so a repeat changes nothing.

The import path of `perform` is stored in queued jobs, so it cannot move. Intake starts the worker:
`python -m ops.forge.intake.jobs QUEUE`.
"""

import asyncio
import logging
import sys
from pathlib import Path
from typing import Any, NamedTuple

from redis import Redis
from rq import Queue

from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import connect
from events.store.log import Log
from events.text import name_of
from ops.forge import tokens
from ops.forge.api.errors import ForgeUnusableError
from ops.forge.intake import comments, rules
from ops.forge.intake.comments import Post
from ops.forge.intake.shared import SharedState
from ops.forge.pulls import deliver
from ops.forge.remote import Remote, address_of, open_remote
from ops.jobs import tasks, worker
from ops.settings import Config
from ops.stack import redis_server
from ops.stack.connecting import log_of

logger = logging.getLogger(__name__)

RETRY_SECONDS = 300.0  # After a refusal, which someone has to mend.


class ForgeJob(NamedTuple):
    """A comment on an issue; or with `run`, that run's branch and pull request."""

    directory: str
    issue: int
    key: str
    text: str = ""
    run: str = ""


def queue_of(redis: Redis, site: str) -> Queue:
    """One for each site, since a worker has the token of one."""
    return Queue(f"perennial-forge-{name_of(site.encode())[:8]}", redis, serializer="json")


def enqueue(queue: Queue, jobs: list[ForgeJob]) -> bool:
    """Return whether any job waits. None is retried: the next poll finds what is still missing."""
    options: dict[str, Any] = {"job_timeout": -1, "result_ttl": 0, "failure_ttl": 3600}
    for job in () if queue.count else jobs:  # Those of an earlier poll are much the same.
        queue.enqueue("ops.forge.intake.jobs.perform", *job, **options)
    return bool(queue.count)


async def perform(*fields: Any) -> None:
    config = tasks.load_config()
    async with connect(redis_server.url_of(config), retries=tasks.REDIS_RETRIES) as redis:
        await carry_out(config, log_of(config, redis), ForgeJob(*fields))


async def carry_out(config: Config, log: Log, job: ForgeJob) -> None:
    address = await asyncio.to_thread(address_of, Path(job.directory))
    shared, token = SharedState(log.redis, address), tokens.require(config, address.site)
    try:
        async with shared.exclusively("writing", config.settings.lease_seconds):
            if await shared.is_backing_off(token) or await shared.is_held(job.key):
                return
            async with open_remote(config, Path(job.directory)) as remote:
                if job.run:
                    await _deliver(config, await RunView(log, job.run).latest(), remote, job)
                else:
                    await _post(remote, job.issue, Post(job.key, job.text))
    except ForgeUnusableError as error:
        logger.warning("%s", error)
        await shared.back_off(token, error)
    except ReportableError as error:
        logger.warning("Could not write to %s: %s", address.url, error)
        await shared.hold(job.key, RETRY_SECONDS)


async def _deliver(config: Config, view: RunView, remote: Remote, job: ForgeJob) -> None:
    if not (rules.awaits_delivery(view.run) and (await remote.forge.issue(job.issue)).is_open):
        return
    try:
        await deliver(config, view, remote, logger.info, after_merge=False)
    except ForgeUnusableError:
        raise
    except ReportableError as error:
        await _post(remote, job.issue, comments.not_pushed(view, error))
        raise


async def _post(remote: Remote, issue: int, post: Post) -> None:
    comment = comments.own(await remote.forge.comments(issue), remote.me).get(post.key)
    if comment is None:
        await remote.forge.add_comment(issue, post.body)
    elif not post.is_shown_by(comment):
        await remote.forge.edit_comment(comment.id, post.body)


if __name__ == "__main__":
    worker.main(sys.argv[1])
