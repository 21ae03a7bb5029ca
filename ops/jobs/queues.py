"""Puts a run's jobs on RQ's queues, each exactly once, and finds out which are unfinished."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from redis import Redis, WatchError
from redis.client import Pipeline
from rq import Queue, Retry
from rq.exceptions import InvalidJobOperation
from rq.job import Job, JobStatus

from events.store.connection import PREFIX, connect_sync
from ops.jobs.kinds import ARCHIVE, NEWS, Kind, RunJob

NOTIFICATIONS = "perennial-notifications"  # Apart, so that a webhook that hangs delays no clean-up.
FILES = "perennial-files"  # Reports, clean-up and archiving.
RETRY_SECONDS = (1, 5, 30, 120, 600)
KEEP_FAILED_SECONDS = 7 * 86_400
LOST_AFTER_SECONDS = 60

_OVER = (JobStatus.FINISHED, JobStatus.FAILED, JobStatus.STOPPED, JobStatus.CANCELED)


def _queue(name: str, redis: Redis) -> Queue:
    return Queue(name, redis, serializer="json")


def id_prefix(run: str, subject: str) -> str:
    """What the ids start with, for the jobs of one of a run's commands."""
    return f"perennial-{run}-{subject or 'news'}"


def _record_key(prefix: str) -> str:
    """The set of the ids that were ever enqueued. It outlasts the jobs, which RQ deletes."""
    return f"{PREFIX}handed:{prefix}"


def submit(redis: Redis, prefix: str, wanted: Sequence[RunJob]) -> list[tuple[Queue, float]]:
    """Enqueue the jobs that are new. Return the queue and due time of each unfinished job.

    Release 0.1 used the same ids on a queue named `prefix`, whose jobs are moved over.
    """
    while True:  # Start again if a worker changes one of the jobs meanwhile.
        with suppress(WatchError, InvalidJobOperation), redis.pipeline() as pipe:
            return _submit(redis, pipe, prefix, wanted)


def _submit(
    redis: Redis, pipe: Pipeline, prefix: str, wanted: Sequence[RunJob]
) -> list[tuple[Queue, float]]:
    key = _record_key(prefix)
    pipe.watch(key)  # type: ignore[no-untyped-call]
    known = sorted(name.decode() for name in cast(set[bytes], redis.smembers(key)))
    pipe.watch(key, *map(Job.key_for, known))  # type: ignore[no-untyped-call]
    pipe.multi()
    stored = filter(None, Job.fetch_many(known, redis, serializer="json"))
    jobs = [job for job in stored if job.get_status(refresh=False) not in _OVER]
    by_id = {f"{prefix}-{job.name}": job for job in wanted}
    jobs += [_create(redis, job_id, job) for job_id, job in by_id.items() if job_id not in known]
    report_first, unfinished = any(map(_is_awaited_report, jobs)), []
    for job in jobs:
        kind = RunJob(*job.args).kind
        queue, retries = _queue_for(kind, redis), _queue(job.origin, redis).scheduled_job_registry
        due = redis.zscore(retries.key, job.id) or 0.0
        unfinished.append((queue, due))
        if report_first and kind != "report":
            continue
        if job.id in known:
            if job.origin == queue.name and (due or not _is_lost(job, queue)):
                continue
            job.delete(pipe)
        job.origin = queue.name
        pipe.sadd(key, job.id)
        if due:
            queue.schedule_job(job, datetime.fromtimestamp(due, UTC), pipe)
        else:
            queue.enqueue_job(job, pipe, at_front=kind == "report")
    pipe.execute()
    if not jobs:
        _queue(prefix, redis).delete(delete_jobs=False)
    return unfinished


def _queue_for(kind: Kind, redis: Redis) -> Queue:
    return _queue(NOTIFICATIONS if kind in ("webhook", "command") else FILES, redis)


def _create(redis: Redis, job_id: str, job: RunJob) -> Job:
    return _queue_for(job.kind, redis).create_job(
        "ops.jobs.tasks.perform",
        tuple(job),
        job_id=job_id,
        timeout=-1,  # Whatever a job waits for has a time limit of its own.
        retry=Retry(len(RETRY_SECONDS), RETRY_SECONDS),
        result_ttl=0,
        failure_ttl=KEEP_FAILED_SECONDS,
    )


def _is_awaited_report(job: Job) -> bool:
    """Whether this is a report on its first or second try. RQ's `depends_on` waits for all six."""
    return RunJob(*job.args).kind == "report" and len(RETRY_SECONDS) - (job.retries_left or 0) < 2


def _is_lost(job: Job, queue: Queue) -> bool:
    """Whether RQ has lost track of a job, as when a worker of several queues dies on taking it."""
    if job.enqueued_at and time.time() - job.enqueued_at.timestamp() < LOST_AFTER_SECONDS:
        return False
    return not (
        queue.get_job_position(job) is not None
        or job.id in queue.intermediate_queue.get_job_ids()
        or job in queue.started_job_registry
    )


def forget(url: str, run: str) -> None:
    """Delete the run's RQ jobs, the record of which were enqueued, and release 0.1's queues."""
    with connect_sync(url, retries=0) as client:
        for prefix in (id_prefix(run, NEWS), id_prefix(run, ARCHIVE)):
            key = _record_key(prefix)
            names = [name.decode() for name in cast(set[bytes], client.smembers(key))]
            for job in filter(None, Job.fetch_many(names, client, serializer="json")):
                with suppress(InvalidJobOperation):  # It has just finished.
                    job.delete()
            Queue(prefix, client).delete(delete_jobs=False)
            client.delete(key, *client.scan_iter(f"rq:*{prefix}*", count=1000))
