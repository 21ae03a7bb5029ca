"""Tells a supervisor of the embedded stack when its part has been idle for long enough."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from redis import RedisError

from ops.settings import Config
from ops.stack.locks import ProcessLocks


class Idleness:
    def __init__(self, config: Config, is_busy: Callable[[], bool]) -> None:
        self._config, self._is_busy = config, is_busy
        self._locks = ProcessLocks(config.home)
        self._last_busy = time.monotonic()
        self._until_exit = ExitStack()

    def is_over(self) -> bool:
        """Whether to exit. If so, the start-up lock is kept, and no client finds it exiting."""
        if not self._config.home.root.exists():
            return True
        with suppress(RedisError):
            if not self._is_busy():
                return self._has_waited() and self._shut_out_clients()
        self._last_busy = time.monotonic()
        return False

    def _has_waited(self) -> bool:
        seconds = min(time.monotonic() - self._last_busy, self._locks.seconds_since_wanted())
        return seconds >= self._config.settings.idle_seconds

    def _shut_out_clients(self) -> bool:
        self._until_exit.enter_context(self._locks.startup_lock(entering=False))
        if self._has_waited():
            return True
        self._until_exit.close()  # A client came meanwhile.
        return False
