"""The stack that `perennial run` starts by itself, and that goes away when idle.

It has two halves, each kept up by a supervisor. The store is Redis, which even `status` needs.
The crew is everything else: it holds a key, and is replaced when another key is wanted.
"""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal, cast

from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.settings.loading import variable_of
from ops.stack import programs, redis_server
from ops.stack.locks import ProcessLock, ProcessLocks
from ops.stack.supervisor import PERENNIAL, SERVICES, Supervisor

if TYPE_CHECKING:
    from redis import Redis

Half = Literal["store", "crew"]

LOG_BYTES = 20 * 2**20
START_SECONDS_APART = 0.4  # The worker has the most to import, and should not share its core.
_STACK_SETTINGS = (
    "provider",
    "lease_seconds",
    "slots",
    "idle_seconds",
    "log_format",
    "archive_after_hours",
)


def ensure_store(config: Config) -> None:
    locks = ProcessLocks(config.home)
    with locks.startup_lock(entering=True):
        if not (locks.run_by_person or locks.store.holder()):
            programs.find(programs.REDIS)  # Here, so that the person sees a download or its error.
            _start("store", locks.store, config)


def ensure_services(config: Config) -> str | None:
    """Start it if there is none, and return the fingerprint of the one that is up."""
    locks = ProcessLocks(config.home)
    with locks.startup_lock(entering=True):
        if not locks.services.holder():
            _start("crew", locks.services, config)
        holder = locks.services.holder()
    return holder[1] if holder else None


def call_ahead(config: Config) -> None:
    """Start the crew that a new run will want, since its worker takes seconds to be ready."""
    if fingerprint(config) and not (config.unapproved or ProcessLocks(config.home).run_by_person):
        ensure_services(config)


def stop(config: Config) -> bool:
    locks = ProcessLocks(config.home)
    stopped = [lock.stop_holder() for lock in (locks.up, locks.services, locks.store, locks.redis)]
    return any(stopped)


def keep(half: Half, config: Config) -> None:
    """The supervisor's own process. It inherits its post from whoever started it."""
    locks, idle_seconds = ProcessLocks(config.home), config.settings.idle_seconds
    lines = [("redis", "--embedded")] if half == "store" else SERVICES
    supervisor = Supervisor(lines, os.environ, apart=START_SECONDS_APART)
    probe, last_busy = _Probe(redis_server.url_of(config)), time.monotonic()
    with ExitStack() as until_stopped:

        def is_idle() -> bool:
            nonlocal last_busy
            if not config.home.root.exists():
                return True
            if probe.has_clients() if half == "store" else probe.has_commands():
                last_busy = time.monotonic()
            if time.monotonic() - last_busy < idle_seconds:
                return False
            with ExitStack() as startup_lock:
                startup_lock.enter_context(locks.startup_lock(entering=False))
                if locks.seconds_since_wanted() < idle_seconds:
                    return False
                until_stopped.push(startup_lock.pop_all())
                return True

        supervisor.run(is_idle)
        if half == "store" and not locks.run_by_person:
            locks.redis.stop_holder()  # One may be left from a supervisor that was killed.
        os._exit(0)  # The post and the door open in the same instant.


def _start(half: Half, post: ProcessLock, config: Config) -> None:
    descriptor = post.take(wait=True)
    assert descriptor is not None
    environment = config.environment | {"PERENNIAL_HOME": str(config.home.root)}
    environment["PERENNIAL_JUDGE_OFFERS"] = ",".join(config.settings.judge_offers)
    for name in _STACK_SETTINGS:
        environment[variable_of(name)] = str(getattr(config.settings, name))
    path = config.home.root / "stack.log"
    if path.exists() and path.stat().st_size > LOG_BYTES:
        path.replace(path.with_suffix(".log.1"))
    try:
        with path.open("ab") as log:
            process = subprocess.Popen(
                [*PERENNIAL, "keep", half],
                env=environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[descriptor],
                start_new_session=True,
            )
        post.sign(process.pid, fingerprint(config) or "")
    finally:
        os.close(descriptor)


class _Probe:
    """Looks at Redis from outside. While it does not answer, nothing counts as idle."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._look_from = time.monotonic() + 1  # Importing redis would slow the children's start.
        self._redis: Redis | None = None

    def has_clients(self) -> bool:
        return self._ask(lambda redis: len(cast(list[object], redis.client_list())) > 1)

    def has_commands(self) -> bool:
        return self._ask(lambda redis: bool(redis.exists("perennial:queued", "perennial:timers")))

    def _ask(self, question: "Callable[[Redis], bool]") -> bool:
        if time.monotonic() < self._look_from:
            return True
        from redis import Redis, RedisError

        self._redis = self._redis or Redis.from_url(self._url, protocol=2, socket_timeout=2)
        try:
            return question(self._redis)
        except RedisError:
            return True
