"""The stack that `perennial run` starts by itself, and that goes away when idle.

It has two parts, each with its own supervisor. "store" is Redis, which even `status` needs.
"crew" is the other services: they hold an API key, and are replaced when another is wanted.
"""

import os
import subprocess
import time
from contextlib import ExitStack
from typing import Literal

from redis import Redis, RedisError

from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.stack import programs, redis_server
from ops.stack.locks import ProcessLock, ProcessLocks
from ops.stack.supervisor import PERENNIAL, SERVICES, Supervisor, environment_with

Part = Literal["store", "crew"]

LOG_BYTES = 20 * 2**20
_WORKER_SETTINGS = ("provider", "slots", "lease_seconds", "judge_offers")
_STACK_SETTINGS = (*_WORKER_SETTINGS, "idle_seconds", "log_format", "archive_after_hours")


def ensure_store(config: Config) -> None:
    """Start the embedded Redis, unless one is up."""
    locks = ProcessLocks(config.home)
    with locks.startup_lock(entering=True):
        if not (locks.run_by_person or locks.store.holder()):
            programs.find(programs.REDIS)  # Here, so that the person sees a download or its error.
            _start("store", locks.store, config)


def ensure_services(config: Config) -> str | None:
    """Start the services unless they are up, and return the fingerprint of their credentials."""
    locks = ProcessLocks(config.home)
    with locks.startup_lock(entering=True):
        if not locks.services.holder():
            _start("crew", locks.services, config)
        holder = locks.services.holder()
    return holder[1] if holder else None


def stop(config: Config) -> bool:
    locks = ProcessLocks(config.home)
    stopped = [lock.stop_holder() for lock in (locks.up, locks.services, locks.store, locks.redis)]
    return any(stopped)


def supervise(part: Part, config: Config) -> None:
    """Keep one part up until it is idle. This process inherits the part's lock from its parent."""
    locks, idle_seconds = ProcessLocks(config.home), config.settings.idle_seconds
    supervisor = Supervisor(["redis --embedded"] if part == "store" else SERVICES, os.environ)
    redis = Redis.from_url(redis_server.url_of(config), protocol=2, socket_timeout=2)
    last_busy = time.monotonic()
    with ExitStack() as until_stopped:

        def is_idle() -> bool:
            nonlocal last_busy
            if not config.home.root.exists():
                return True
            if _is_busy(part, redis):
                last_busy = time.monotonic()
            if time.monotonic() - last_busy < idle_seconds:
                return False
            until_stopped.enter_context(locks.startup_lock(entering=False))
            if is_wanted := locks.seconds_since_wanted() < idle_seconds:
                until_stopped.close()
            return not is_wanted

        supervisor.run(is_idle)
        if part == "store" and not locks.run_by_person:
            locks.redis.stop_holder()  # One may be left from a supervisor that was killed.
        os._exit(0)  # This releases the part's lock and the start-up lock together.


def _is_busy(part: Part, redis: Redis) -> bool:
    """Redis is busy while it has other clients, and the services while a command is pending."""
    try:
        if part == "store":
            return len(redis.client_list()) > 1
        return bool(redis.exists("perennial:queued", "perennial:timers"))
    except RedisError:
        return True


def _start(part: Part, lock: ProcessLock, config: Config) -> None:
    descriptor = lock.take(wait=True)
    assert descriptor is not None
    path = config.home.root / "stack.log"
    if path.exists() and path.stat().st_size > LOG_BYTES:
        path.replace(path.with_suffix(".log.1"))
    try:
        with path.open("ab") as log:
            process = subprocess.Popen(
                [*PERENNIAL, "keep", part],
                env=environment_with(config, _STACK_SETTINGS),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[descriptor],
                start_new_session=True,
            )
        lock.write_holder(process.pid, fingerprint(config) or "")
    finally:
        os.close(descriptor)
