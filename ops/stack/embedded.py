"""The stack that `perennial run` starts by itself, and that goes away when idle.

It has two parts, each with its own supervisor. "store" is Redis, which even `status` needs.
"crew" is the other services: they hold an API key, and are replaced when another is wanted.
"""

import errno
import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Literal

from redis import Redis

from events.errors import InputError, ReportableError
from events.store.streams import QUEUED, TIMERS
from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.stack import programs, redis_server, reserve
from ops.stack.idleness import Idleness
from ops.stack.locks import ProcessLock, ProcessLocks, data_folder
from ops.stack.private_redis import NoRoomForRedisError, PrivateRedis, RunningElsewhereError
from ops.stack.supervisor import PERENNIAL, SERVICES, Supervisor, environment_with, say, ticks

Part = Literal["store", "crew"]

LOG_BYTES = 20 * 2**20
_READY = "ready"
_STACK_SETTINGS = (
    "provider",
    "slots",
    "lease_seconds",
    "judge_offers",
    "idle_seconds",
    "log_format",
    "archive_after_hours",
    "store_url",
    "cache_gb",
)
# The stack outlives the shell, and each run has its own copy of these limits.
_NOT_INHERITED = ("PERENNIAL_FORGE_TOKEN", "PERENNIAL_MAX_RUNS", "PERENNIAL_DAILY_BUDGET")
_to_stderr = partial(say, descriptor=2)


def ensure_store(config: Config, tell: Callable[[str], None] = _to_stderr) -> None:
    """Start the embedded Redis, unless one is up. If it cannot start, raise the cause."""
    reserve.make_room(data_folder(config.home))
    locks = ProcessLocks(config.home)
    with _explaining_full_disk(config), locks.startup_lock(entering=True):
        if locks.run_by_person or (locks.store.holder() and _is_listening(locks.socket)):
            return
        locks.store.stop_holder()  # Its socket is gone, or its Redis is down. A new one says why.
        programs.find(programs.REDIS)  # Here, so that the person sees a download or its error.
        locks.make_folder()
        _start_store(locks, config, tell)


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
    in_order = (locks.up, locks.services, locks.foreground, locks.store, locks.redis)
    stopped = [lock.stop_holder() for lock in in_order]
    return any(stopped)


def supervise_store(config: Config, report_to: int) -> None:
    """Keep Redis up until it has no clients. This process inherits the lock from its parent."""
    report = partial(say, descriptor=report_to)
    try:
        with _explaining_full_disk(config), PrivateRedis.started(config, report) as server:
            report(_READY)
            idleness = Idleness(config, lambda: len(server.client.client_list()) > 1)
            for _ in ticks():
                server.keep_up()
                if idleness.is_over():
                    break
    except (ReportableError, OSError) as error:
        report(str(error))
        raise
    os._exit(0)  # This releases the part's lock and the start-up lock together.


def supervise_services(config: Config) -> None:
    """Keep the services up until no command is pending. Its lock is inherited too."""
    redis = Redis.from_url(redis_server.url_of(config), protocol=2, socket_timeout=2)
    idleness = Idleness(config, lambda: bool(redis.exists(QUEUED, TIMERS)))
    Supervisor(SERVICES, os.environ).run(idleness.is_over)
    os._exit(0)


def _start_store(locks: ProcessLocks, config: Config, tell: Callable[[str], None]) -> None:
    """The supervisor reports through a pipe, because a full disk would swallow its log."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as report:
        try:
            _start("store", locks.store, config, report_to=writing)
        finally:
            os.close(writing)
        lines = []
        for line in report:
            lines.append(line.strip())
            if lines[-1] == _READY:
                break
    *notices, outcome = lines or [f"Redis did not start. See {config.home.root / 'stack.log'}."]
    for notice in notices:
        tell(notice)
    if outcome != _READY:
        locks.store.stop_holder()  # It is exiting, and the next command must find it gone.
        raise InputError(outcome)


def _start(part: Part, lock: ProcessLock, config: Config, report_to: int | None = None) -> None:
    descriptor = lock.take()
    if descriptor is None:
        raise RunningElsewhereError(config.home)
    options = [] if report_to is None else [f"--report-to={report_to}"]
    variables = environment_with(config, _STACK_SETTINGS).items()
    try:
        with _open_log(config.home.root / "stack.log") as log:
            process = subprocess.Popen(
                [*PERENNIAL, "keep", part, *options],
                env={name: value for name, value in variables if name not in _NOT_INHERITED},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[descriptor] if report_to is None else [descriptor, report_to],
                start_new_session=True,
            )
        lock.write_holder(process.pid, fingerprint(config) or "")
    finally:
        os.close(descriptor)


def _open_log(path: Path) -> IO[bytes]:
    try:
        if path.exists() and path.stat().st_size > LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
        return path.open("ab")
    except OSError:  # As on a full disk. The stack matters more than its log.
        return Path(os.devnull).open("wb")


def _is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def _explaining_full_disk(config: Config) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise NoRoomForRedisError(error.filename or config.home.root) from error
