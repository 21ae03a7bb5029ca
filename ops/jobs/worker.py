"""An RQ worker for one queue. The jobs process starts it: `python -m ops.jobs.worker QUEUE`."""

import sys

from rq import Worker

from events.store.connection import connect_sync
from ops.jobs import tasks
from ops.stack import logs, redis_server
from ops.stack.supervisor import stop_with_parent

IDLE_SECONDS = 60
REDIS_RETRIES = 24  # About ten seconds, which is enough for a restart of Redis.


class QuickExitWorker(Worker):
    def unsubscribe(self) -> None:
        """Leave the pub/sub thread to end with the process. RQ 3.1 can wait a minute for it."""


def main(queue: str) -> None:
    config = tasks.load_config()
    logs.configure("jobs", config.settings.log_format)
    worker = QuickExitWorker(
        queue,
        connection=connect_sync(redis_server.url_of(config), retries=REDIS_RETRIES),
        serializer="json",
        # With RQ's defaults, a dead worker's job and scheduler are taken over after many minutes.
        worker_ttl=20,
        maintenance_interval=5,
        job_monitoring_interval=5,
    )
    # RQ would wait for the job that is running. Killed, it counts as failed and is tried again.
    stop_with_parent(then=lambda: worker.kill_horse() if worker.horse_pid else None)
    worker.work(with_scheduler=True, max_idle_time=IDLE_SECONDS, logging_level="WARNING")


if __name__ == "__main__":
    main(sys.argv[1])
