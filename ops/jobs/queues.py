"""The one place that talks to RQ, and so the one that sets its serializer.

Each run has a queue of its own, worked by whoever holds the run's command. That keeps a run's
jobs in order, keeps a slow webhook from delaying other runs, and lets the command's lease tell
when a job's worker has died.
"""

import time
from collections.abc import Sequence
from typing import Any, cast

from redis import Redis
from rq import Queue, Retry, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import JobStatus
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from events.store.connection import OUTAGE, PREFIX
from ops.jobs.chores import Chore

RETRY_SECONDS = (1, 5, 30, 120, 600)
KEEP_FAILED_SECONDS = 7 * 86_400


class _ThreadWorker(SimpleWorker):
    """Signals and shutdown belong to the process around it."""

    death_penalty_class = TimerDeathPenalty

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        pass

    def heartbeat(self, *arguments: Any, **options: Any) -> None:
        """RQ would wait for a lost Redis without end. The run's command comes back instead."""
        try:
            super().heartbeat(*arguments, **options)
        except OUTAGE as error:
            raise StopRequested from error


def work_off(url: str, run: str, lane: str, chores: Sequence[Chore]) -> float | None:
    """Queue the chores that are new and do all that is due. Returns when more will be."""
    with Redis.from_url(url, protocol=2) as redis:
        queue = Queue(f"perennial-{run}-{lane}", redis, serializer=JSONSerializer)
        handed = _hand_over(queue, run, chores)
        _requeue(queue, handed)
        if queue.count:
            worker = _ThreadWorker([queue], connection=redis, serializer=JSONSerializer)
            worker.work(burst=True, logging_level="CRITICAL")  # A job logs its own failure.
        if due := _unfinished(queue, handed):
            return max(min(due.values()), time.time() + 0.1)
        queue.delete(delete_jobs=False)
        return None


def forget(url: str, run: str) -> None:
    with Redis.from_url(url, protocol=2) as redis:
        for pattern in (f"rq:*perennial-{run}-*", f"{PREFIX}handed:perennial-{run}-*"):
            for key in redis.scan_iter(pattern, count=1000):
                redis.delete(key)
                redis.srem(Queue.redis_queues_keys, key)


def _hand_over(queue: Queue, run: str, chores: Sequence[Chore]) -> set[str]:
    """A job and the mark that it exists are one transaction. Returns every job ever marked."""
    key = f"{PREFIX}handed:{queue.name}"
    handed = {job.decode() for job in cast(set[bytes], queue.connection.smembers(key))}
    for chore in chores:
        if (job := f"{queue.name}-{chore.name}") in handed:
            continue
        with queue.connection.pipeline() as pipe:
            queue.enqueue_call(
                "ops.jobs.tasks.perform",
                (run, chore.kind, *chore.occasion),
                job_id=job,
                timeout=-1,  # Whatever a job waits for has a limit of its own.
                retry=Retry(len(RETRY_SECONDS), RETRY_SECONDS),
                result_ttl=0,
                failure_ttl=KEEP_FAILED_SECONDS,
                pipeline=pipe,
            )
            pipe.sadd(key, job)
            pipe.execute()
        handed.add(job)
    return handed


def _requeue(queue: Queue, handed: set[str]) -> None:
    """Put back retries that are due, and jobs that an earlier holder took but never finished."""
    for name, due in _unfinished(queue, handed - set(queue.job_ids)).items():
        if due <= time.time() and (job := queue.fetch_job(name)):
            queue.scheduled_job_registry.remove(job)
            queue.enqueue_job(job)


def _unfinished(queue: Queue, names: set[str]) -> dict[str, float]:
    """Each job that has neither succeeded nor run out of retries, and when it is due."""
    retries = queue.scheduled_job_registry.key
    return {
        job.id: queue.connection.zscore(retries, job.id) or 0.0
        for job in map(queue.fetch_job, names)
        if job and job.get_status(refresh=False) not in (JobStatus.FINISHED, JobStatus.FAILED)
    }
