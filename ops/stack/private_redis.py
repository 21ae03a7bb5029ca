"""Runs a home's private Redis, through crashes, a full disk and a cleaning of /tmp."""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

from redis import Redis, RedisError

from events.errors import InputError, ReportableError
from events.store.disk import is_nearly_full
from events.store.home import Home
from ops.settings import Config
from ops.stack import append_only, programs, redis_server, reserve
from ops.stack.locks import ProcessLocks, data_folder
from ops.stack.supervisor import say, stop_all

RETRY_SECONDS = 3.0
BIND_SECONDS = 10.0
# Redis loads a rewritten file far faster than it replays commands, so few may pile up.
REWRITE_AT_GROWTH_PERCENT = 20

# With `aof-load-truncated yes`, Redis would itself drop all that follows a damaged length.
_CONFIG = """\
port 0
unixsocket {socket}
unixsocketperm 600
requirepass {password}
appendonly yes
appendfsync always
aof-load-truncated no
auto-aof-rewrite-min-size 8mb
auto-aof-rewrite-percentage 0
save ""
maxmemory-policy noeviction
loglevel warning
"""


class NoRoomForRedisError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Redis cannot start: no space is left on the disk that holds {path}. "
            "Delete a megabyte or so there. Then `perennial gc` works, and can free more."
        )


class RunningElsewhereError(InputError):
    def __init__(self, home: Home) -> None:
        super().__init__(
            f"Another machine or container runs the stack of {home.root}. Run `perennial down` "
            "there, or give both the same Redis with PERENNIAL_REDIS_URL."
        )


class PrivateRedis:
    def __init__(self, config: Config, locks: ProcessLocks, lock: int) -> None:
        self.client = Redis.from_url(redis_server.url_of(config), protocol=2, socket_timeout=2)
        self._home, self._folder = config.home, data_folder(config.home)
        self._locks, self._lock = locks, lock
        self._program = programs.find(programs.REDIS)
        self._process: subprocess.Popen[bytes] | None = None
        self._last_line = ""
        self._retry_at = 0.0

    @classmethod
    @contextmanager
    def started(cls, config: Config, tell: Callable[[str], None]) -> Iterator[Self]:
        """Start the server and wait until it answers, or raise the cause. Stop it at the end."""
        locks = ProcessLocks(config.home)
        locks.redis.stop_holder()  # One may be left from a supervisor that was killed.
        lock = locks.redis.take()
        if lock is None:
            raise RunningElsewhereError(config.home)
        server = cls(config, locks, lock)
        try:
            reserve.make_room(server._folder)  # Redis 8 rewrites its manifest when it starts.
            server._start(tell)
            yield server
        finally:
            stop_all([server._process])
            os.close(lock)

    def keep_up(self) -> None:
        """Call this about once a second."""
        if not self._folder.exists():  # The home was deleted.
            return
        reserve.adjust(self._folder)
        if self._is_running and not self._locks.socket.exists():
            say("Redis's socket was removed")
            stop_all([self._process])  # It binds a socket only when it starts.
        if not self._is_running and time.monotonic() >= self._retry_at:
            say("redis exited; restarting")
            try:
                self._start(say)
            except (ReportableError, OSError) as error:
                say(str(error))
                self._retry_at = time.monotonic() + RETRY_SECONDS
        growth = 0 if is_nearly_full(self._folder) else REWRITE_AT_GROWTH_PERCENT
        with suppress(RedisError):  # A rewrite needs room for a second copy. 0 means never.
            self.client.config_set("auto-aof-rewrite-percentage", growth)

    @property
    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _start(self, tell: Callable[[str], None]) -> None:
        if self._launch():
            return
        if notice := append_only.cut_torn_end(self._home, self._program):
            tell(notice)
            if self._launch():
                return
        if reserve.is_exhausted(self._folder):
            raise NoRoomForRedisError(self._folder)
        cause = self._last_line.partition(". ")[0].rstrip(".")  # Redis's advice can lose data.
        raise InputError(
            f"Redis cannot start: {cause}. If its files in {self._folder} are damaged, restore "
            "the home from a back-up."
        )

    def _launch(self) -> bool:
        """Whether the server comes to answer. Its configuration and its log need no file."""
        self._locks.make_folder()
        process = self._process = subprocess.Popen(
            [self._program, "-"],
            cwd=self._folder,
            env={},
            umask=0o077,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[self._lock],
        )
        self._locks.redis.write_holder(process.pid)
        relay = threading.Thread(target=self._relay, args=[process.stdout], daemon=True)
        relay.start()
        socket, password = str(self._locks.socket), redis_server.password_of(self._home)
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin as stdin:
            stdin.write(_CONFIG.format(socket=shlex.quote(socket), password=password).encode())
        bound_by = time.monotonic() + BIND_SECONDS
        while self._is_running:
            with suppress(RedisError):
                return bool(self.client.ping())
            if time.monotonic() > bound_by and not self._locks.socket.exists():
                return True  # The socket was removed while it loaded. `keep_up` sees to that.
            time.sleep(0.005)
        relay.join()
        return False

    def _relay(self, output: IO[bytes]) -> None:
        with output:
            for line in filter(None, (each.decode(errors="replace").strip() for each in output)):
                say(line)
                self._last_line = " ".join(line.split(" # ", 1)[-1].split())
